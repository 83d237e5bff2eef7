// The ops that sum products. Sums start from zero and run in row-major order of what is summed
// over.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

Literal EvaluateDot(const Instruction& dot, const Literal& lhs, const Literal& rhs);
Literal EvaluateConvolution(const Instruction& convolution, const Literal& input,
                            const Literal& kernel);
// By the definition of the transform, in double, with one rounding at the end.
Literal EvaluateFft(const Instruction& fft, const Literal& operand);

}  // namespace hlov
