// The ops that sum products. Each sum starts from zero, and takes its terms in row-major order.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

Literal EvaluateDot(const Instruction& dot, const Literal& lhs, const Literal& rhs);
Literal EvaluateConvolution(const Instruction& convolution, const Literal& input,
                            const Literal& kernel);
// By the definition of the transform, in double, with one rounding at the end.
Literal EvaluateFft(const Instruction& fft, const Literal& operand);

}  // namespace hlov
