// Holds the prover's formulas, in their normal forms, to the interpreter. A wrong formula gives a
// false proof only for the rare step that has the same mistake, but it shows here on any module.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/proofs/values/terms/term.h"

namespace hlov {

struct FormulaCheck {
  // How many elements had a formula that could be evaluated.
  int compared = 0;
  std::optional<std::string> difference;
};

// Evaluates a few elements of each result, on drawn arguments. With reals, all floats must be f64.
FormulaCheck CheckFormulas(const Module& module, FloatModel floats, Random& random);

// For scalars or arrays. With reals, an infinity or a NaN on either side is no difference.
std::optional<std::string> FindDifference(const Literal& expected, const Literal& actual,
                                          FloatModel floats);

}  // namespace hlov
