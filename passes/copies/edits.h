// Small edits that the parts of copy insertion share.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov::copies {

// The bytes of `array` as an array of `shape`: a bitcast, unless it has that shape already.
inline Instruction* ViewAs(Builder& builder, Instruction* array, const Shape& shape) {
  if (array->shape == shape) return array;
  return builder.Op(Opcode::kBitcast, shape, {array});
}

// Appends an operand to a fusion, and gives the new parameter that stands for it inside.
inline Instruction* AddFusionOperand(Instruction& fusion, Instruction* operand) {
  fusion.operands.push_back(operand);
  return Builder(*fusion.callee()).Parameter(operand->shape, operand->name);
}

}  // namespace hlov::copies
