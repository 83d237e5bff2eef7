#include "hlov/passes/simplify/cse.h"

#include "hlov/core/analysis/value_numbering.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

bool MayMerge(const Instruction& op, const Effects& effects) {
  return !effects.In(op) && !op.Is(Opcode::kParameter) && !op.Is(Opcode::kWhile) &&
         !op.Is(Opcode::kOptBarrier);
}

}  // namespace

bool EliminateCommonSubexpressions(Module& module) {
  const Effects effects(module);
  ValueNumbering numbering;
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    const std::vector<bool> has_control_edges = HasControlEdges(*computation);
    absl::flat_hash_map<std::string, Instruction*> first_with_key;
    changed |= Rewrite(*computation, [&](Instruction& op, Builder&) -> Instruction* {
      if (has_control_edges[op.index] || !MayMerge(op, effects)) return nullptr;
      const auto [first, is_new] = first_with_key.try_emplace(numbering.KeyOf(op), &op);
      if (is_new) return nullptr;
      NoteDecision(op.callees.empty() ? decisions::kMergesOps : decisions::kMergesCallers);
      return first->second;
    });
  }
  if (changed) module.RemoveUnusedComputations();
  return changed;
}

}  // namespace hlov
