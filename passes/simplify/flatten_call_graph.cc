#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {

bool FlattenCallGraph(Module& module) {
  const auto is_control = [](const Instruction* op) {
    return Family(op->opcode) == OpFamily::kControl;
  };
  std::vector<Computation*> pending = module.PostOrder();
  absl::flat_hash_set<const Computation*> taken;
  for (const Computation* computation : pending) {
    for (const Instruction* op : computation->instructions()) {
      if (!is_control(op)) taken.insert(op->callees.begin(), op->callees.end());
    }
  }
  bool changed = false;
  while (!pending.empty()) {
    const Computation* caller = pending.back();
    pending.pop_back();
    for (Instruction* op : caller->instructions()) {
      for (Computation*& callee : op->callees) {
        if (!is_control(op) || taken.insert(callee).second) continue;
        callee = pending.emplace_back(module.CloneComputation(*callee));
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace hlov
