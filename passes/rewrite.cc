#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

void AppendIfAbsent(InstructionList& list, Instruction* op) {
  if (!absl::c_linear_search(list, op)) list.push_back(op);
}

// The nearest live instructions that `op` follows through control edges and dead instructions.
// Those that it follows anyway are left out: its operands, and parameters that wait for nothing.
InstructionList LivePredecessors(const Instruction& op, const std::vector<bool>& live) {
  InstructionList found;
  absl::flat_hash_set<const Instruction*> seen(op.operands.begin(), op.operands.end());
  std::vector<Instruction*> stack(op.control_predecessors.rbegin(), op.control_predecessors.rend());
  while (!stack.empty()) {
    Instruction* earlier = stack.back();
    stack.pop_back();
    if (!seen.insert(earlier).second) continue;
    if (!live[earlier->index]) {
      absl::c_copy(earlier->operands, std::back_inserter(stack));
      absl::c_copy(earlier->control_predecessors, std::back_inserter(stack));
      continue;
    }
    const bool is_ready_at_entry =
        earlier->Is(Opcode::kParameter) && earlier->control_predecessors.empty();
    if (!is_ready_at_entry) found.push_back(earlier);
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
  const auto is_dead = [&](const Instruction* op) { return !live[op->index]; };
  for (Instruction* op : computation.instructions()) {
    if (is_dead(op) || absl::c_none_of(op->control_predecessors, is_dead)) continue;
    op->control_predecessors = LivePredecessors(*op, live);
  }
  return computation.RemoveIf([&](const Instruction& op) { return is_dead(&op); });
}

// Errs toward true. It stands in for Effects, which is a table over the whole module: that is too
// costly to build for each computation, and would not know the computations that a rule adds.
bool MayHaveEffects(const Instruction& op) {
  const bool is_pure_custom_call =
      op.Is(Opcode::kCustomCall) && !op[attr::kCustomCallHasSideEffect];
  if (Family(op.opcode) == OpFamily::kEffect && !is_pure_custom_call) return true;
  for (const Computation* callee : op.callees) {
    for (const Instruction* inner : callee->instructions()) {
      if (MayHaveEffects(*inner)) return true;
    }
  }
  return false;
}

// A bitcast reads memory, so it would give another result for the same value in another layout.
bool NeedsLayoutCopy(const Instruction& user, const Instruction& new_operand) {
  return user.Is(Opcode::kBitcast) && !SameElementOrder(new_operand.shape, user.operand_shape(0));
}

// One sweep of a rule over a computation. Replacements are kept in a table and applied to each user
// as the sweep reaches it, so that nothing needs a list of users.
class Rewriter {
 public:
  explicit Rewriter(Computation& computation)
      : computation_(computation),
        original_size_(computation.size()),
        replacements_(original_size_) {}

  bool Run(RewriteRule rule) {
    Builder builder(computation_);
    bool replaced_any = false;
    for (int index = 0; index < original_size_; ++index) {
      Instruction& op = *computation_.instructions()[index];
      RedirectInputs(op);
      Instruction* replacement = rule(op, builder);
      if (replacement == nullptr || replacement == &op) continue;
      replacements_[index] = replacement;
      replaced_any = true;
    }
    if (Instruction* root = ReplacementOf(computation_.root())) {
      SetRoot(computation_, root);
      changed_ = true;
    }
    if (replaced_any || computation_.size() != original_size_) RemoveReplacedAndDead();
    return changed_ || computation_.size() != original_size_;
  }

 private:
  Instruction* ReplacementOf(const Instruction* op) const {
    return op->index < original_size_ ? replacements_[op->index] : nullptr;
  }

  // True if SetOperand would only put back the copy that the rule wants to remove. The sweep would
  // then report a change each time that it runs.
  static bool IsNeededLayoutCopy(const Instruction& user, const Instruction& operand,
                                 const Instruction& replacement) {
    return operand.Is(Opcode::kCopy) && operand.operand(0) == &replacement &&
           NeedsLayoutCopy(user, replacement);
  }

  // Points the op at the replacements of its operands and control predecessors. It takes over the
  // control predecessors of those that were replaced, so that it still runs after them.
  void RedirectInputs(Instruction& op) {
    InstructionList predecessors;
    const auto inherit_predecessors = [&](const Instruction& replaced) {
      for (Instruction* earlier : replaced.control_predecessors) {
        AppendIfAbsent(predecessors, earlier);
      }
    };
    for (Instruction* earlier : op.control_predecessors) {
      if (Instruction* replacement = ReplacementOf(earlier)) {
        inherit_predecessors(*earlier);
        AppendIfAbsent(predecessors, replacement);
      } else {
        AppendIfAbsent(predecessors, earlier);
      }
    }
    for (int i = 0; i < op.operand_count(); ++i) {
      const Instruction& operand = *op.operand(i);
      Instruction* replacement = ReplacementOf(&operand);
      if (replacement == nullptr || IsNeededLayoutCopy(op, operand, *replacement)) continue;
      inherit_predecessors(operand);
      SetOperand(op, i, replacement);
      changed_ = true;
    }
    changed_ |= op.control_predecessors != predecessors;
    op.control_predecessors = std::move(predecessors);
  }

  void RemoveReplacedAndDead() {
    // By address, since RemoveDead gives the instructions new indices.
    absl::flat_hash_set<const Instruction*> replaced;
    for (int index = 0; index < original_size_; ++index) {
      if (replacements_[index] != nullptr) replaced.insert(computation_.instructions()[index]);
    }
    RemoveDead(computation_, [&](const Instruction& op) {
      return !replaced.contains(&op) && MayHaveEffects(op);
    });
  }

  Computation& computation_;
  // What the rule adds comes after these, and is not offered to it.
  const int original_size_;
  std::vector<Instruction*> replacements_;
  bool changed_ = false;
};

// `first_leaf` is the number that the first leaf of `value` has in `leaves`.
Instruction* ReplaceLeavesFrom(Builder& builder, Instruction* value, int first_leaf,
                               const std::map<int, Instruction*>& leaves) {
  const auto next = leaves.lower_bound(first_leaf);
  const int end_leaf = first_leaf + value->shape.leaf_count();
  if (next == leaves.end() || next->first >= end_leaf) return value;
  if (!value->shape.is_tuple()) return next->second;
  InstructionList elements;
  for (int64_t i = 0; i < value->shape.tuple_size(); ++i) {
    Instruction* element = builder.Element(value, i);
    const int element_first_leaf = first_leaf + value->shape.first_leaf(i);
    elements.push_back(ReplaceLeavesFrom(builder, element, element_first_leaf, leaves));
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
  if (NeedsLayoutCopy(user, *value)) {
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

bool Rewrite(Computation& computation, RewriteRule rule) { return Rewriter(computation).Run(rule); }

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
  return ReplaceLeavesFrom(builder, value, /*first_leaf=*/0, leaves);
}

std::vector<bool> HasControlEdges(const Computation& computation) {
  std::vector<bool> has_edges(computation.size());
  for (const Instruction* op : computation.instructions()) {
    for (const Instruction* earlier : op->control_predecessors) {
      has_edges[op->index] = true;
      has_edges[earlier->index] = true;
    }
  }
  return has_edges;
}

}  // namespace hlov
