#include "hlov/core/analysis/call_graph.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"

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

bool IsSimpleStart(const Instruction& start) {
  const Instruction* done = DoneOf(start);
  if (!done || done->operand(0) != &start || !done->callees.empty()) return false;
  if (!start[attr::kOutputToOperandAliasing].empty()) return false;
  if (start.attributes.Find(attr::kSliceSizes.name)) return false;
  const auto is_array = [](const Instruction* operand) { return operand->shape.is_array(); };
  if (!absl::c_all_of(start.operands, is_array)) return false;
  if (!start.Is(Opcode::kAsyncStart)) return true;
  const Instruction& op = WrappedOp(start);
  if (IsCollective(op.opcode)) return true;
  const Storage storage = Info(op.opcode).storage;
  const bool is_on_arrays = IsElementwise(op.opcode) || Family(op.opcode) == OpFamily::kMovement ||
                            Family(op.opcode) == OpFamily::kArray;
  return is_on_arrays && (storage == Storage::kOnePass || storage == Storage::kStaged);
}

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
        if (NeedsOwnCallees(*op)) callees_of_control_ops.push_back(callee);
      }
    }
  }
  return absl::c_all_of(callees_of_control_ops,
                        [&](const Computation* callee) { return call_sites[callee] == 1; });
}

}  // namespace hlov
