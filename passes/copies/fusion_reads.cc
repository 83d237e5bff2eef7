#include "hlov/passes/copies/fusion_reads.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/dataflow.h"
#include "hlov/passes/copies/fusion_targets.h"
#include "hlov/passes/copies/late_slices.h"
#include "hlov/passes/rewrite.h"

namespace hlov::copies {

bool SeparateFusedReads(Module& module) {
  const Effects effects(module);
  const Dataflow dataflow(module);
  const std::vector<bool> overwritten = OverwrittenValues(module, dataflow);
  bool changed = false;
  for (Computation* computation : ControlFlowPostOrder(module)) {
    // Slices go first: a fusion that is rid of them may no longer read its own target.
    const std::vector<LateSlices> late =
        FindLateSlices(*computation, dataflow, overwritten, effects);
    for (const LateSlices& each : late) ExtractSlices(each, effects);
    bool edited = !late.empty();

    // A copy of the list, to which the edits append.
    for (Instruction* op : std::vector(computation->instructions())) {
      if (op->Is(Opcode::kFusion)) edited |= SeparateUpdateTargets(*op, effects);
    }
    if (edited) RemoveDeadInstructions(*computation, effects);
    changed |= edited;
  }
  return changed;
}

}  // namespace hlov::copies
