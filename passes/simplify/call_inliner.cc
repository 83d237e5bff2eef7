#include "hlov/passes/simplify/call_inliner.h"

#include "hlov/passes/rewrite.h"

namespace hlov {

bool InlineCalls(Module& module) {
  const Effects effects(module);
  return Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kCall) && !op.Is(Opcode::kFusion)) return nullptr;
    if (effects.In(op)) return nullptr;
    return Inline(builder, *op.callee(), op.operands);
  });
}

}  // namespace hlov
