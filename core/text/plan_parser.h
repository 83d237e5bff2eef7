#pragma once

#include "hlov/core/ir/buffer_plan.h"

namespace hlov {

// Reads the allocations of XLA's `*-buffer-assignment.txt`, or of PlanText, for this module.
// Tuple tables hold no data and are left out, and so are the values of reducers and the like.
absl::StatusOr<BufferPlan> ParsePlan(absl::string_view text, const Module& module,
                                     absl::string_view file = "<text>");

}  // namespace hlov
