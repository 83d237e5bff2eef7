#include "hlov/passes/fusion/fusion.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/passes/fusion/apply_fusions.h"
#include "hlov/passes/fusion/fusion_planner.h"
#include "hlov/passes/rewrite.h"

namespace hlov {

bool Fuse(Module& module, const FusionOptions& options) {
  bool changed = false;
  const Effects effects(module);
  for (Computation* computation : ControlFlowPostOrder(module))
    changed |= RemoveDeadInstructions(*computation, effects);
  const Dataflow dataflow(module);
  const std::vector<bool> overwritten = OverwrittenValues(module, dataflow);
  // An op whose reducer has effects must run exactly once, so it is treated as a library call.
  FusionOptions guarded = options;
  guarded.is_library_call = [&](const Instruction& op) {
    return effects.In(op) || (options.is_library_call && options.is_library_call(op));
  };
  for (Computation* computation : ControlFlowPostOrder(module)) {
    const std::vector<FusionGroup> groups =
        PlanFusions(FusionRules(*computation, dataflow, overwritten, guarded));
    if (groups.empty()) continue;
    ApplyFusions(*computation, groups, effects);
    changed = true;
  }
  return changed;
}

}  // namespace hlov
