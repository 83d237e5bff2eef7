#include "hlov/passes/order/scheduler.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/passes/order/memory_order.h"
#include "hlov/passes/order/unique_names.h"

namespace hlov {

bool Schedule(Module& module) {
  bool changed = module.RemoveUnusedComputations();
  for (Computation* computation : ControlFlowPostOrder(module)) {
    std::optional<std::vector<Instruction*>> order = FindLeanerOrder(*computation);
    if (!order) continue;
    computation->Reorder(*std::move(order));
    changed = true;
  }
  changed |= MakeNamesUnique(module);
  changed |= !module.is_scheduled;
  module.is_scheduled = true;
  return changed;
}

}  // namespace hlov
