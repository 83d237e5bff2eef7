// Linear algebra and batch norm, by their textbook formulas. Each step rounds, and floats narrower
// than f32 are worked on in f32.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// The other triangle is not read, and is zero in the result.
Literal EvaluateCholesky(const Instruction& op, const Literal& operand);
Literal EvaluateTriangularSolve(const Instruction& op, const Literal& a, const Literal& b);
Leaves EvaluateBatchNorm(const Instruction& op, absl::Span<const Literal> operands);

}  // namespace hlov
