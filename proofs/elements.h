// The element tier: compares two terms at one symbolic index, with Z3.
//
// Every element is a bit-vector. Comparisons are exact, and so is integer arithmetic short of wide
// division and multiplication of two unknowns. Float
// arithmetic is uninterpreted but for exact laws: commutativity, identity elements, and all NaNs
// being one value.
#pragma once

#include "hlov/proofs/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct ElementComparison {
  bool equal = false;
  bool out_of_budget = false;
  std::optional<InputHint> hint;
};

// The terms must have one shape.
ElementComparison CompareElements(const Term& a, const Term& b, const CheckOptions& options);

}  // namespace hlov
