#include "hlov/passes/copies/copy_insertion.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/passes/copies/fusion_reads.h"
#include "hlov/passes/copies/interference.h"
#include "hlov/passes/rewrite.h"
#include "hlov/passes/simplify/dce.h"
#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {
namespace {

bool IsPlainCopy(const Instruction& op) {
  return op.Is(Opcode::kCopy) && op.shape.is_array() && op.shape == op.operand_shape(0);
}

int64_t CountPlainCopies(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    count += absl::c_count_if(computation->instructions(),
                              [](const Instruction* op) { return IsPlainCopy(*op); });
  }
  return count;
}

Module WithoutCopies(const Module& module, absl::FunctionRef<bool(const Instruction&)> doomed) {
  Module stripped = module.Clone();
  for (Computation* computation : ControlFlowPostOrder(stripped)) {
    Rewrite(*computation, [&](Instruction& op, Builder&) {
      return IsPlainCopy(op) && doomed(op) ? op.operand(0) : nullptr;
    });
  }
  return stripped;
}

}  // namespace

bool InsertCopies(Module& module) {
  bool changed = EliminateDeadCode(module);
  changed |= SeparateFusedReads(module);
  changed |= ResolveInterference(module).changed;
  // Starting over without any copy shows which of the old ones were needless. Only a strict gain is
  // taken, so the loop ends, and ends at once on a second run.
  for (int64_t count = CountPlainCopies(module); count > 0;) {
    Module fresh = WithoutCopies(module, [](const Instruction&) { return true; });
    SeparateFusedReads(fresh);
    ResolveInterference(fresh);
    const int64_t fresh_count = CountPlainCopies(fresh);
    if (std::exchange(count, fresh_count) <= fresh_count) break;
    module = std::move(fresh);
    changed = true;
  }
  if (changed) module.is_scheduled = false;
  return changed;
}

std::vector<CopyExplanation> ExplainCopies(const Module& module) {
  std::vector<CopyExplanation> explanations;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kCopy) || !op->shape.is_array()) continue;
      std::string reason =
          absl::StrCat(op->operand(0)->name, " is laid out as ", op->operand_shape(0).ToString(),
                       ", and is needed as ", op->shape.ToString());
      if (IsPlainCopy(*op)) {
        Module without = WithoutCopies(module, [&](const Instruction& each) {
          return each.name == op->name && each.parent->name() == computation->name();
        });
        FlattenCallGraph(without);
        const std::vector<std::string> collisions = ResolveInterference(without).collisions;
        reason = collisions.empty() ? "nothing would collide without it" : collisions[0];
      }
      explanations.push_back(
          {computation->name(), op->name, op->shape.byte_size(), std::move(reason)});
    }
  }
  return explanations;
}

}  // namespace hlov
