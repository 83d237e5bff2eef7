// The elementwise ops, on arrays. Floats are computed in double and rounded once to their type.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/oracles/interpreter/scalar_ops.h"

namespace hlov {

Literal EvaluateElementwise(const Instruction& op, absl::Span<const Literal> operands);

// One element of such a result, from the operands' elements at that index.
Literal EvaluateOneElement(const Instruction& op, absl::Span<const Literal> scalars);

// Arithmetic on scalars, with a result of their type. A unary op ignores `b`.
Literal ScalarOp(Opcode opcode, const Literal& a, const Literal& b);

// The meaning of `convert`.
Literal Converted(const Literal& from, ElementType to);

// The value of an integer or pred element, signed or not.
Int128 IntegerAt(const Literal& integers, int64_t i);

// An integer that orders floats as TOTALORDER does.
int64_t TotalOrderKey(const Literal& floats, int64_t i);

}  // namespace hlov
