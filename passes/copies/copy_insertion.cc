#include "hlov/passes/copies/copy_insertion.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/passes/copies/apply_plan.h"
#include "hlov/passes/copies/fusion_reads.h"
#include "hlov/passes/copies/planner.h"
#include "hlov/passes/rewrite.h"
#include "hlov/passes/simplify/dce.h"
#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {
namespace {

using copies::IsPlainCopy;

// Adds what is missing, and takes the copies that are there as given.
bool MakeSafeInPlace(Module& module) {
  const bool separated = copies::SeparateFusedReads(module);
  const copies::CopyPlan plan = copies::PlanCopies(module);
  copies::ApplyCopyPlan(plan, module);
  return separated || !plan.computations.empty();
}

int64_t CountPlainCopies(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    count += absl::c_count_if(computation->instructions(),
                              [](const Instruction* op) { return IsPlainCopy(*op); });
  }
  return count;
}

absl::flat_hash_set<std::string> NamesOfPlainCopies(const Module& module) {
  absl::flat_hash_set<std::string> names;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (const Instruction* op : computation->instructions()) {
      if (IsPlainCopy(*op)) names.insert(op->name);
    }
  }
  return names;
}

Module WithoutPlainCopies(const Module& module,
                          absl::FunctionRef<bool(const Instruction&)> should_remove) {
  Module stripped = module.Clone();
  for (Computation* computation : ControlFlowPostOrder(stripped)) {
    Rewrite(*computation, [&](Instruction& op, Builder&) {
      return IsPlainCopy(op) && should_remove(op) ? op.operand(0) : nullptr;
    });
  }
  return stripped;
}

// Takes these copies out and plans again. Only a strict gain is kept.
bool GainsWithout(Module& module, absl::FunctionRef<bool(const Instruction&)> should_remove) {
  const int64_t count = CountPlainCopies(module);
  if (count == 0) return false;
  Module attempt = WithoutPlainCopies(module, should_remove);
  MakeSafeInPlace(attempt);
  if (CountPlainCopies(attempt) >= count) return false;
  module = std::move(attempt);
  return true;
}

// Starting over without any copy shows which of the old ones were needless. A second run gains
// nothing that way, so it changes nothing.
bool RemoveNeedlessCopies(Module& module, const absl::flat_hash_set<std::string>& given) {
  const auto is_any = [](const Instruction&) { return true; };
  // The new plan's greedy choices may lose what was gained, so the given ones are also tried alone.
  const auto is_given = [&](const Instruction& copy) { return given.contains(copy.name); };
  bool changed = false;
  while (GainsWithout(module, is_any) ||
         (!changed && !given.empty() && GainsWithout(module, is_given)))
    changed = true;
  return changed;
}

// Takes the copy out, and asks the planner why it would put one back. That works for any copy,
// whichever pass or compiler made it.
std::string WhyNeeded(const Module& module, const Instruction& copy) {
  const auto is_the_copy = [&](const Instruction& op) {
    return op.name == copy.name && op.parent->name() == copy.parent->name();
  };
  Module without = WithoutPlainCopies(module, is_the_copy);
  FlattenCallGraph(without);

  // The first copy of the same computation, or else of any.
  const copies::CopyPlan plan = copies::PlanCopies(without);
  const copies::ComputationPlan* nearest = nullptr;
  for (const copies::ComputationPlan& each : plan.computations) {
    if (each.copies.empty()) continue;
    if (nearest == nullptr || each.computation->name() == copy.parent->name()) nearest = &each;
  }
  if (nearest == nullptr) return "nothing would collide without it";
  return copies::Explain(nearest->copies[0].reason, *nearest);
}

std::string DescribeLayoutChange(const Instruction& copy) {
  return absl::StrCat(copy.operand(0)->name, " is laid out as ", copy.operand_shape(0).ToString(),
                      ", and is needed as ", copy.shape.ToString());
}

}  // namespace

bool InsertCopies(Module& module) {
  bool changed = EliminateDeadCode(module);
  const absl::flat_hash_set<std::string> given = NamesOfPlainCopies(module);
  changed |= MakeSafeInPlace(module);
  changed |= RemoveNeedlessCopies(module, given);
  if (changed) module.is_scheduled = false;
  return changed;
}

std::vector<CopyExplanation> ExplainCopies(const Module& module) {
  std::vector<CopyExplanation> explanations;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kCopy) || !op->shape.is_array()) continue;
      explanations.push_back(
          {.computation = computation->name(),
           .copy = op->name,
           .bytes = op->shape.byte_size(),
           .reason = IsPlainCopy(*op) ? WhyNeeded(module, *op) : DescribeLayoutChange(*op)});
    }
  }
  return explanations;
}

}  // namespace hlov
