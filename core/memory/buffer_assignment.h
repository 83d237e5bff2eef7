// Buffer assignment gives every value an allocation and an offset. Values that are live at the same
// time get different bytes, except where one instruction can write its result over an operand.
//
//   1. The values that the in-place contract aliases form one buffer, with one live range.
//   2. A result takes over the buffer of a temporary that dies at its instruction, if the two have
//      the same size and the instruction can run so.
//   3. Parameters, constants and outputs get allocations of their own. The temporaries are packed
//      into one arena, best fit, in the order in which they become live.
//
// For example, with arrays of 64 bytes:
//
//   x = parameter(0)       its own allocation
//   a = reverse(x)         arena, offset 0
//   b = negate(a)          arena, offset 0: a dies here, and negate can run in place
//   c = reverse(b)         arena, offset 64: b dies here, but reverse cannot
//   d = reverse(c)         arena, offset 0, which is free again
//   ROOT e = reverse(d)    its own allocation
#pragma once

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// The module must be scheduled and safe in place, and have a flat call graph.
absl::StatusOr<BufferPlan> AssignBuffers(const Module& module);

}  // namespace hlov
