#include "hlov/passes/order/sequence_effects.h"

namespace hlov {

bool SequenceEffects(Module& module) {
  const Effects effects(module);
  bool changed = false;
  for (const Computation* computation : module.PostOrder()) {
    Instruction* previous = nullptr;
    for (Instruction* op : computation->instructions()) {
      if (!effects.In(*op)) continue;
      // Only a direct edge will do: simplifications may cut any longer path.
      if (previous && !absl::c_linear_search(op->control_predecessors, previous)) {
        op->control_predecessors.push_back(previous);
        changed = true;
      }
      previous = op;
    }
  }
  return changed;
}

}  // namespace hlov
