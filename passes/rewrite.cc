#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

void AddPredecessor(InstructionList& list, Instruction* predecessor) {
  if (!absl::c_linear_search(list, predecessor)) list.push_back(predecessor);
}

// The nearest live instructions that `op` follows through control edges and dead instructions.
InstructionList LivePredecessors(const Instruction& op, const std::vector<bool>& live) {
  InstructionList found;
  absl::flat_hash_set<const Instruction*> seen(op.operands.begin(), op.operands.end());
  std::vector<Instruction*> stack(op.control_predecessors.rbegin(), op.control_predecessors.rend());
  while (!stack.empty()) {
    Instruction* next = stack.back();
    stack.pop_back();
    if (!seen.insert(next).second) continue;
    if (live[next->index]) {
      if (!next->Is(Opcode::kParameter) || !next->control_predecessors.empty())
        found.push_back(next);
      continue;
    }
    absl::c_copy(next->operands, std::back_inserter(stack));
    absl::c_copy(next->control_predecessors, std::back_inserter(stack));
  }
  return found;
}

bool RemoveDead(Computation& computation, absl::FunctionRef<bool(const Instruction&)> must_stay) {
  HLOV_CHECK(computation.Sort());
  std::vector<bool> live(computation.size());
  for (int i = computation.size() - 1; i >= 0; --i) {
    const Instruction& op = *computation.instructions()[i];
    if (&op == computation.root() || op.Is(Opcode::kParameter) || must_stay(op)) live[i] = true;
    if (!live[i]) continue;
    for (const Instruction* operand : op.operands) live[operand->index] = true;
  }
  for (Instruction* op : computation.instructions()) {
    if (live[op->index] && absl::c_any_of(op->control_predecessors, [&](const Instruction* each) {
          return !live[each->index];
        })) {
      op->control_predecessors = LivePredecessors(*op, live);
    }
  }
  return computation.RemoveIf([&](const Instruction& op) { return !live[op.index]; });
}

// Effects is a table over the whole module, too costly to build for each computation.
bool HasEffects(const Instruction& op) {
  if (Family(op.opcode) == OpFamily::kEffect &&
      (!op.Is(Opcode::kCustomCall) || op[attr::kCustomCallHasSideEffect]))
    return true;
  return absl::c_any_of(op.callees, [](const Computation* callee) {
    return absl::c_any_of(callee->instructions(),
                          [](const Instruction* inner) { return HasEffects(*inner); });
  });
}

Instruction* ReplaceLeavesFrom(Builder& builder, Instruction* value, int first,
                               const std::map<int, Instruction*>& leaves) {
  const auto next = leaves.lower_bound(first);
  if (next == leaves.end() || next->first >= first + value->shape.leaf_count()) return value;
  if (!value->shape.is_tuple()) return next->second;
  InstructionList elements;
  for (int64_t i = 0; i < value->shape.tuple_size(); ++i) {
    elements.push_back(ReplaceLeavesFrom(builder, builder.Element(value, i),
                                         first + value->shape.first_leaf(i), leaves));
  }
  return builder.Tuple(std::move(elements));
}

// `clones` is by the index of the original.
InstructionList ClonesOf(absl::Span<Instruction* const> originals,
                         const std::vector<Instruction*>& clones) {
  InstructionList list;
  for (const Instruction* original : originals) list.push_back(clones[original->index]);
  return list;
}

}  // namespace

bool RemoveDeadInstructions(Computation& computation, const Effects& effects) {
  return RemoveDead(computation, [&](const Instruction& op) { return effects.In(op); });
}

void SetOperand(Instruction& user, int operand, Instruction* value) {
  if (user.Is(Opcode::kBitcast) && !SameElementOrder(value->shape, user.operand_shape(0))) {
    value = Builder(*user.parent).Op(Opcode::kCopy, user.operand_shape(0), {value});
  }
  user.operands[operand] = value;
}

void SetRoot(Computation& computation, Instruction* root) {
  Module& module = computation.module();
  // Without a header, the old root was what stated the layout of the result.
  if (&computation == module.entry() &&
      root->shape.ToString() != computation.root()->shape.ToString()) {
    module.declared_entry_layout = module.entry_layout();
  }
  computation.set_root(root);
}

bool Rewrite(Computation& computation, RewriteRule rule) {
  Builder builder(computation);
  const int count = computation.size();
  std::vector<Instruction*> replacements(count);
  const auto replacement = [&](const Instruction* op) {
    return op->index < count ? replacements[op->index] : nullptr;
  };
  bool changed = false;
  for (int index = 0; index < count; ++index) {
    Instruction& op = *computation.instructions()[index];
    InstructionList predecessors;
    const auto inherit = [&](const Instruction* replaced) {
      for (Instruction* earlier : replaced->control_predecessors)
        AddPredecessor(predecessors, earlier);
    };
    for (Instruction* earlier : op.control_predecessors) {
      if (replacement(earlier)) inherit(earlier);
      AddPredecessor(predecessors, replacement(earlier) ? replacement(earlier) : earlier);
    }
    for (int i = 0; i < op.operand_count(); ++i) {
      Instruction* value = replacement(op.operand(i));
      // Such a copy would only be put back.
      if (!value || (op.Is(Opcode::kBitcast) && op.operand(0)->Is(Opcode::kCopy) &&
                     op.operand(0)->operand(0) == value &&
                     !SameElementOrder(value->shape, op.operand_shape(0)))) {
        continue;
      }
      inherit(op.operand(i));
      SetOperand(op, i, value);
      changed = true;
    }
    changed |= op.control_predecessors != predecessors;
    op.control_predecessors = std::move(predecessors);
    if (Instruction* value = rule(op, builder); value != &op) replacements[index] = value;
  }
  if (Instruction* root = replacement(computation.root())) {
    SetRoot(computation, root);
    changed = true;
  }
  if (computation.size() == count && absl::c_count(replacements, nullptr) == count) return changed;
  absl::flat_hash_set<const Instruction*> replaced;
  for (int index = 0; index < count; ++index) {
    if (replacements[index]) replaced.insert(computation.instructions()[index]);
  }
  RemoveDead(computation,
             [&](const Instruction& op) { return !replaced.contains(&op) && HasEffects(op); });
  return changed || computation.size() != count;
}

bool Rewrite(Module& module, RewriteRule rule) {
  bool changed = false;
  for (Computation* computation : module.PostOrder()) changed |= Rewrite(*computation, rule);
  if (changed) module.RemoveUnusedComputations();
  return changed;
}

Instruction* CloneInto(Builder& builder, const Instruction& op, const InstructionList& operands) {
  Instruction* clone = builder.computation().Add(op);
  clone->control_predecessors.clear();
  for (int i = 0; i < clone->operand_count(); ++i) SetOperand(*clone, i, operands[i]);
  return clone;
}

Instruction* Inline(Builder& builder, const Computation& callee, const InstructionList& arguments) {
  std::vector<Instruction*> clones(callee.size());
  for (const Instruction* op : callee.instructions()) {
    if (op->Is(Opcode::kParameter)) {
      clones[op->index] = arguments[op->parameter_number];
      continue;
    }
    clones[op->index] = CloneInto(builder, *op, ClonesOf(op->operands, clones));
    clones[op->index]->control_predecessors = ClonesOf(op->control_predecessors, clones);
  }
  return clones[callee.root()->index];
}

InstructionList CloneCone(Builder& builder, absl::Span<Instruction* const> outputs,
                          const ConeInputs& inputs) {
  if (outputs.empty()) return {};
  const Computation& source = *outputs.front()->parent;
  std::vector<bool> in_cone(source.size());
  for (const Instruction* output : outputs) in_cone[output->index] = true;
  for (int index = source.size() - 1; index >= 0; --index) {
    const Instruction& op = *source.instructions()[index];
    if (!in_cone[index] || inputs.is_input(op)) continue;
    for (const Instruction* operand : op.operands) in_cone[operand->index] = true;
  }

  std::vector<Instruction*> clones(source.size());
  for (const Instruction* op : source.instructions()) {
    if (!in_cone[op->index]) continue;
    if (inputs.is_input(*op)) {
      clones[op->index] = inputs.value_of(*op);
    } else {
      clones[op->index] = CloneInto(builder, *op, ClonesOf(op->operands, clones));
    }
  }
  return ClonesOf(outputs, clones);
}

Instruction* ReplaceLeaves(Builder& builder, Instruction* value,
                           const std::map<int, Instruction*>& leaves) {
  return ReplaceLeavesFrom(builder, value, 0, leaves);
}

std::vector<bool> HasControlEdges(const Computation& computation) {
  std::vector<bool> has(computation.size());
  for (const Instruction* op : computation.instructions()) {
    for (const Instruction* earlier : op->control_predecessors)
      has[op->index] = has[earlier->index] = true;
  }
  return has;
}

}  // namespace hlov
