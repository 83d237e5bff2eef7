#include "hlov/passes/fusion/fusion.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/kernel/attention_form.h"
#include "hlov/passes/fusion/apply_fusions.h"
#include "hlov/passes/fusion/fusion_planner.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

bool FuseAttention(Computation& computation, const Effects& effects, int64_t min_score_bytes) {
  const Users users(computation);
  const std::vector<bool> is_pinned = HasControlEdges(computation);
  std::vector<bool> is_taken(computation.size());
  const auto is_free = [&](const Instruction* op) {
    return !is_pinned[op->index] && !is_taken[op->index] && !effects.In(*op);
  };
  std::vector<FusionGroup> groups;
  for (Instruction* op : computation.instructions()) {
    const std::optional<codegen::AttentionForm> form = codegen::AttentionForm::Of(*op, users);
    if (!form || form->scores->shape.byte_size() < min_score_bytes ||
        !absl::c_all_of(form->members, is_free))
      continue;
    groups.push_back({.kind = FusionKind::kOutput, .members = form->members, .outputs = {op}});
    // The next one's scores must not be this one's result.
    is_taken[op->index] = true;
  }
  if (!groups.empty()) ApplyFusions(computation, groups, effects);
  return !groups.empty();
}

}  // namespace

bool Fuse(Module& module, const FusionOptions& options) {
  bool changed = false;
  const Effects effects(module);
  for (Computation* computation : ControlFlowPostOrder(module)) {
    changed |= RemoveDeadInstructions(*computation, effects);
    if (options.min_score_bytes)
      changed |= FuseAttention(*computation, effects, *options.min_score_bytes);
  }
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
