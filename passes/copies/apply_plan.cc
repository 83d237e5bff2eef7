#include "hlov/passes/copies/apply_plan.h"

#include "hlov/passes/copies/edits.h"
#include "hlov/passes/rewrite.h"

namespace hlov::copies {
namespace {

// By StepId.
using Steps = std::vector<Instruction*>;

Steps AddCopies(const ComputationPlan& plan, Builder& builder) {
  Steps steps = plan.computation->instructions();
  for (const PlannedCopy& copy : plan.copies) {
    Instruction* source = builder.Leaf(steps[copy.source.step], copy.source.leaf);
    steps.push_back(builder.Op(Opcode::kCopy, {source}));
  }
  return steps;
}

void AddControlEdges(const ComputationPlan& plan, const Steps& steps) {
  for (const ControlEdge& edge : plan.control_edges) {
    steps[edge.after]->control_predecessors.push_back(steps[edge.before]);
  }
}

void RedirectReaders(const ComputationPlan& plan, const Steps& steps, Builder& builder) {
  // Grouped by reader and operand, so that a wide tuple is rebuilt only once.
  std::map<std::pair<StepId, int>, std::map<int, Instruction*>> new_leaves;
  for (const Redirect& redirect : plan.redirects) {
    const Shape& shape = redirect.operand.In(*steps[redirect.reader]).shape();
    new_leaves[{redirect.reader, redirect.operand.operand}][redirect.operand.leaf] =
        ViewAs(builder, steps[redirect.copy], shape);
  }
  for (const auto& [place, leaves] : new_leaves) {
    const auto [reader, operand] = place;
    InstructionList& operands = steps[reader]->operands;
    operands[operand] = ReplaceLeaves(builder, operands[operand], leaves);
  }
}

void ReturnCopies(const ComputationPlan& plan, const Steps& steps, Builder& builder) {
  Instruction* root = plan.computation->root();
  std::map<int, Instruction*> new_leaves;
  for (const auto& [leaf, copy] : plan.returned_copies) {
    new_leaves[leaf] = ViewAs(builder, steps[copy], root->shape.leaf(leaf));
  }
  plan.computation->set_root(ReplaceLeaves(builder, root, new_leaves));
}

void Apply(const ComputationPlan& plan, const Effects& effects) {
  Builder builder(*plan.computation);
  const Steps steps = AddCopies(plan, builder);
  AddControlEdges(plan, steps);
  RedirectReaders(plan, steps, builder);
  ReturnCopies(plan, steps, builder);
  // Drops the tuples that were rebuilt, and lists each new instruction before its users.
  RemoveDeadInstructions(*plan.computation, effects);

  if (plan.elided_copies.empty()) return;
  absl::flat_hash_set<const Instruction*> elided;
  for (const StepId copy : plan.elided_copies) elided.insert(steps[copy]);
  // Rewrite hands the control edges of each on to its users.
  Rewrite(*plan.computation, [&](Instruction& op, Builder&) {
    return elided.contains(&op) ? op.operand(0) : nullptr;
  });
}

}  // namespace

void ApplyCopyPlan(const CopyPlan& plan, Module& module) {
  if (plan.computations.empty()) return;
  const Effects effects(module);
  for (const ComputationPlan& each : plan.computations) Apply(each, effects);
}

}  // namespace hlov::copies
