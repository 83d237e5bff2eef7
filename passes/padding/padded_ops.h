// For dynamic_padder.h, the rule of each op on arrays.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

// By dimension, the s32[] that holds an array's size there, or null if that is its bound.
using ArraySizes = InstructionList;
// By leaf.
using ValueSizes = std::vector<ArraySizes>;

// Makes the op right for operands of these sizes, by changing its operands or itself, and gives the
// sizes of its result. Its operands have static shapes by now. `declared` is the shape that it had.
absl::StatusOr<ValueSizes> PadOp(Instruction& op, const Shape& declared, ValueSizes operand_sizes);

}  // namespace hlov
