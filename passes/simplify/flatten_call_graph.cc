#include "hlov/passes/simplify/flatten_call_graph.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov {

bool FlattenCallGraph(Module& module) {
  // Any other async op has buffers and an order inside, and so runs as a call.
  bool changed = MakeSynchronous(module, IsSimpleStart);
  std::vector<Computation*> worklist = module.PostOrder();
  // Reducers and the like may be shared, but not with a control op. So they are claimed first.
  absl::flat_hash_set<const Computation*> claimed;
  for (const Computation* computation : worklist) {
    for (const Instruction* op : computation->instructions()) {
      if (!NeedsOwnCallees(*op)) claimed.insert(op->callees.begin(), op->callees.end());
    }
  }

  while (!worklist.empty()) {
    const Computation* caller = worklist.back();
    worklist.pop_back();
    for (Instruction* op : caller->instructions()) {
      if (!NeedsOwnCallees(*op)) continue;
      for (Computation*& callee : op->callees) {
        const bool is_first_caller = claimed.insert(callee).second;
        if (is_first_caller) continue;
        callee = module.CloneComputation(*callee);
        // The clone shares its own callees with the original.
        worklist.push_back(callee);
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace hlov
