// Which ops run in the runtime's routines instead of generated loops, and the layouts that those
// need.
#pragma once

#include <optional>

#include "hlov/core/cpu/options.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/runtime/routines.h"

namespace hlov::cpu {

// True for the dots and convolutions that are worth a call to oneDNN, whatever their layouts are
// now.
bool UsesOneDnn(const Instruction& op, const Options& options);

// None if any layouts will do.
std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op, const Options& options);

// The routine that runs `op`, which may be an output fusion. None if it takes generated code.
absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      const Options& options);

}  // namespace hlov::cpu
