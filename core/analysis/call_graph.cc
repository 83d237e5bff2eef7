#include "hlov/core/analysis/call_graph.h"

namespace hlov {

namespace {

// The verifier bounds the depth of calls, and so of this recursion.
void AppendSequenced(Computation* computation, absl::flat_hash_set<const Computation*>& seen,
                     std::vector<Computation*>& order) {
  if (!seen.insert(computation).second) return;
  for (const Instruction* op : computation->instructions()) {
    if (!IsControlFlow(*op)) continue;
    for (Computation* callee : op->callees) AppendSequenced(callee, seen, order);
  }
  order.push_back(computation);
}

}  // namespace

std::vector<Computation*> ControlFlowPostOrder(const Module& module) {
  absl::flat_hash_set<const Computation*> seen;
  std::vector<Computation*> order;
  AppendSequenced(module.entry(), seen, order);
  return order;
}

bool IsCallGraphFlat(const Module& module) {
  absl::flat_hash_map<const Computation*, int> call_sites;
  std::vector<const Computation*> callees_of_control_ops;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      for (const Computation* callee : op->callees) {
        ++call_sites[callee];
        if (Family(op->opcode) == OpFamily::kControl) callees_of_control_ops.push_back(callee);
      }
    }
  }
  return absl::c_all_of(callees_of_control_ops,
                        [&](const Computation* callee) { return call_sites[callee] == 1; });
}

}  // namespace hlov
