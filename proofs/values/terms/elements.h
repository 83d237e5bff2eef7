// The element tier: compares two terms at one symbolic index, with Z3.
//
// Every element is a bit-vector. Comparisons are exact, and so is integer arithmetic short of wide
// division and multiplication of two unknowns. Float arithmetic is uninterpreted but for exact
// laws: commutativity and identity elements.
#pragma once

#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// A later op may see the bits of a NaN, so only in a module's results are all NaNs alike.
enum class Nans : uint8_t { kByBits, kAlike };

struct ElementComparison {
  bool equal = false;
  bool out_of_budget = false;
  std::optional<InputHint> hint;
};

// The terms must have one shape.
ElementComparison CompareElements(const Term& a, const Term& b, Nans nans,
                                  const CheckOptions& options);

}  // namespace hlov
