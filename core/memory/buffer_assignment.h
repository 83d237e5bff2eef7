#pragma once

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// Places every value of a scheduled module that is safe in place. Parameters, constants and outputs
// get allocations of their own; everything else shares one arena. A result takes over the buffer of
// an operand that dies with it wherever the instruction can run so.
absl::StatusOr<BufferPlan> AssignBuffers(const Module& module);

}  // namespace hlov
