// Compares two terms with Z3, at one symbolic index.
//
// Guarantee: kEqual means that all elements are equal, for all values of the variables. The size of
// the query does not depend on the size of the arrays.
//
// The element of a term is put in terms of its arguments' elements, down to unknowns, which become
// uninterpreted functions of the index. For x = f32[8], and any i in [0, 8):
//
//   reverse(negate(x)) at i  =  negate(x) at 7 - i       =  negate(x(7 - i))
//   negate(reverse(x)) at i  =  negate(reverse(x) at i)  =  negate(x(7 - i))
//
// No i makes the two differ, whatever the functions `negate` and `x` are.
//
// Indices are integers (solver/symbolic_index.h), and elements are bit-vectors (element_ops.h).
// Whatever is too large or too hard is left uninterpreted. That only adds behaviours, so it can
// lose a proof but never make a false one.
#pragma once

#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// A later op may see the bits of a NaN, so only in a module's results are all NaNs alike.
enum class NanEquality : uint8_t { kByBits, kAllAlike };

struct ElementComparison {
  enum class Outcome : uint8_t { kOutOfBudget, kMayDiffer, kEqual };

  Outcome outcome = Outcome::kOutOfBudget;
  // For kMayDiffer.
  InputHint hint;
};

// The terms must have one shape.
ElementComparison CompareElements(const Term& a, const Term& b, NanEquality nans,
                                  const CheckOptions& options);

}  // namespace hlov
