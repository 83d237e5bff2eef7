#include "hlov/passes/order/unique_names.h"

namespace hlov {

bool MakeNamesUnique(Module& module) {
  bool changed = false;
  absl::flat_hash_set<absl::string_view> taken;
  for (const Computation* computation : module.PostOrder()) {
    for (Instruction* op : computation->instructions()) {
      const bool is_first = taken.insert(op->name).second;
      if (is_first) continue;
      op->name = module.NewName(op->name);
      changed = true;
    }
  }
  return changed;
}

}  // namespace hlov
