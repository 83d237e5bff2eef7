#include "hlov/passes/simplify/conditional_simplifier.h"

#include "hlov/passes/rewrite.h"

namespace hlov {

bool SimplifyConditionals(Module& module) {
  const Effects effects(module);
  return Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kConditional) || !op.operand(0)->has_value() || effects.In(op))
      return nullptr;
    const Literal& selector = op.operand(0)->literals[0];
    const auto index =
        static_cast<uint64_t>(IsPred(selector.type()) ? 1 - selector.Int(0) : selector.Int(0));
    const auto branch = static_cast<int64_t>(std::min(index, op.callees.size() - 1));
    return Inline(builder, *op.callees[branch], {op.operand(branch + 1)});
  });
}

}  // namespace hlov
