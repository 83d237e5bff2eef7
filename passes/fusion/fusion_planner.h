// Decides what to fuse in one computation, and edits nothing.
#pragma once

#include "hlov/core/analysis/dataflow.h"
#include "hlov/passes/fusion/fusion.h"

namespace hlov {

struct FusionGroup {
  FusionKind kind = FusionKind::kLoop;
  // In order. An instruction may be in several groups.
  std::vector<Instruction*> members;
  // The members whose values the group writes to memory, in order.
  std::vector<Instruction*> outputs;
};

// `overwritten` is OverwrittenValues of the module.
std::vector<FusionGroup> PlanFusions(const Computation& computation, const Dataflow& dataflow,
                                     const std::vector<bool>& overwritten,
                                     const FusionOptions& options);

}  // namespace hlov
