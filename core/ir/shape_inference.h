#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Checks an instruction's operands, attributes and callees, and gives the shape of its result.
// Where those do not fix the shape (a broadcast's dimensions, a convert's type), the rest is taken
// from the shape that the instruction already has.
absl::StatusOr<Shape> InferShape(const Instruction& instruction);

// Checks only the numbers of operands and callees.
absl::Status CheckArity(const Instruction& op);

}  // namespace hlov
