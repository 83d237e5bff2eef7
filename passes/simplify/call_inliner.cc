#include "hlov/passes/simplify/call_inliner.h"

#include "hlov/passes/rewrite.h"

namespace hlov {

bool InlineCalls(Module& module) {
  const Effects effects(module);
  return Rewrite(module, [&](Instruction& op, Builder& builder) {
    const bool inlinable = (op.Is(Opcode::kCall) || op.Is(Opcode::kFusion)) && !effects.In(op);
    return inlinable ? Inline(builder, *op.callee(), op.operands) : nullptr;
  });
}

}  // namespace hlov
