// Compares two terms at one symbolic index.
//
// Guarantee: kEqual means that all elements are equal, for all values of the variables. The work
// does not depend on the size of the arrays.
//
// The element of each term becomes a formula (meanings/element_builder.h) in normal form. For
// x = f32[8], and any i in [0, 8):
//
//   reverse(negate(x)) at i  =  negate(x) at 7 - i       =  negate(x[7 - i])
//   negate(reverse(x)) at i  =  negate(reverse(x) at i)  =  negate(x[7 - i])
//
// If the two formulas are not the same one, Z3 is asked (formulas/encoder.h).
#pragma once

#include "hlov/proofs/values/formulas/encoder.h"

namespace hlov {

using formulas::NanEquality;

enum class Effort : uint8_t {
  // Without Z3.
  kNormalForms,
  // For the many pairs that only may be equal.
  kQuick,
  // For a pair that has to be. This also multiplies out, writes out short folds, goes through a
  // small array element by element, and lets the second term drop a promise of the first.
  kThorough,
};

struct ElementQuestion {
  FloatModel floats;
  NanEquality nans;
  Effort effort;
};

struct ElementComparison {
  using Outcome = formulas::SolverAnswer::Outcome;

  Outcome outcome = Outcome::kOutOfBudget;
  // For kMayDiffer.
  InputHint hint;
};

// The terms must have one shape.
ElementComparison CompareElements(const Term& a, const Term& b, const ElementQuestion& question,
                                  const CheckOptions& options);

}  // namespace hlov
