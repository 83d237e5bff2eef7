#include "hlov/passes/simplify/dce.h"

#include "hlov/passes/rewrite.h"

namespace hlov {

bool EliminateDeadCode(Module& module) {
  const Effects effects(module);
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    changed |= RemoveDeadInstructions(*computation, effects);
  }
  changed |= module.RemoveUnusedComputations();
  return changed;
}

}  // namespace hlov
