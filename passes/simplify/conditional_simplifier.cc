#include "hlov/passes/simplify/conditional_simplifier.h"

#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

int64_t SelectedBranch(const Literal& selector, int64_t branch_count) {
  const int64_t value = selector.Int(0);
  // The branch for true comes first.
  if (IsPred(selector.type())) return value != 0 ? 0 : 1;
  const int64_t default_branch = branch_count - 1;
  if (value < 0 || value >= branch_count) return default_branch;
  return value;
}

}  // namespace

bool SimplifyConditionals(Module& module) {
  const Effects effects(module);
  return Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kConditional) || effects.In(op)) return nullptr;
    const Instruction& selector = *op.operand(0);
    if (!selector.has_value()) return nullptr;
    const int64_t branch = SelectedBranch(selector.literals[0], std::ssize(op.callees));
    NoteDecision(decisions::kInlinesBranch);
    return Inline(builder, *op.callees[branch], {ArgumentFor(op, branch, /*parameter=*/0)});
  });
}

}  // namespace hlov
