#include "hlov/core/analysis/call_graph.h"

namespace hlov {

namespace {

// The verifier bounds the depth of calls, and so of this recursion.
void AppendSequenced(Computation* computation, absl::flat_hash_set<const Computation*>& seen,
                     std::vector<Computation*>& order) {
  if (!seen.insert(computation).second) return;
  for (const Instruction* op : computation->instructions()) {
    if (!Sequences(*op)) continue;
    for (Computation* callee : op->callees) AppendSequenced(callee, seen, order);
  }
  order.push_back(computation);
}

}  // namespace

std::vector<Computation*> SequencedPostOrder(const Module& module) {
  absl::flat_hash_set<const Computation*> seen;
  std::vector<Computation*> order;
  AppendSequenced(module.entry(), seen, order);
  return order;
}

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
