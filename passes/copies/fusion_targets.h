#pragma once

#include "hlov/core/ir/module.h"

namespace hlov::copies {

// Gives a fusion a second operand for each array that it updates in place and also reads unsafely,
// or updates twice. Both operands are the same value, so nothing is safe yet, but the planner can
// now give one of them a copy.
//
//   fusion(x):     ROOT dynamic-update-slice(p0, slice(p0), 1)
//   fusion(x, x):  ROOT dynamic-update-slice(p1, slice(p0), 1)
bool SeparateUpdateTargets(Instruction& fusion, const Effects& effects);

}  // namespace hlov::copies
