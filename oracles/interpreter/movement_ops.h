// The ops that do no arithmetic: they move elements, reinterpret bits, or count.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Any op of OpFamily::kMovement, by its index map.
Literal EvaluateMovement(const Instruction& op, absl::Span<const Literal> operands);
// Reads the operand's bytes in the result's layout.
Literal EvaluateBitcast(const Instruction& op, const Literal& operand);
// Narrower elements are the parts of wider ones, the low part first.
Literal EvaluateBitcastConvert(const Instruction& op, const Literal& operand);
Literal EvaluateIota(const Instruction& op);

}  // namespace hlov
