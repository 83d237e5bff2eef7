// An op reads an operand in step if it needs, for each position in memory that it computes, only
// the operand's element at that position.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

bool HaveSamePositions(const Shape& a, const Shape& b);

// For an op that is no fusion. It may err towards false.
bool ReadsInStep(const Instruction& op, const Instruction& operand);

}  // namespace hlov
