#include "hlov/passes/layout/layout_constraints.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/passes/layout/layout_rules.h"

namespace hlov {

LayoutConstraints::LayoutConstraints(const Computation& computation)
    : first_operand_leaf_(computation.size()) {
  size_t node_count = computation.root()->shape.leaf_count();
  for (const Instruction* op : computation.instructions())
    node_count += op->shape.leaf_count() + op->operands.size();
  nodes_.reserve(node_count);
  const auto add_use = [&](Instruction* op, OperandLeaf place, Position held) {
    const int buffer = nodes_[NodeAt(held)].buffer;
    nodes_[buffer].uses.push_back(static_cast<int>(nodes_.size()));
    nodes_.push_back({op, place, buffer});
  };
  for (Instruction* op : computation.instructions()) {
    first_leaf_.push_back(static_cast<int>(nodes_.size()));
    const std::vector<OperandLeaf> forwarded =
        op->Is(Opcode::kBitcast) ? std::vector<OperandLeaf>{} : Forwarded(*op);
    for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) {
      int buffer = static_cast<int>(nodes_.size());
      if (leaf < std::ssize(forwarded)) buffer = nodes_[NodeAt(forwarded[leaf].In(*op))].buffer;
      if (op->Is(Opcode::kRecvDone) && leaf + 1 < op->shape.leaf_count())
        buffer = nodes_[NodeAt({op->operand(0), leaf})].buffer;
      nodes_.push_back({op, {-1, leaf}, buffer});
    }
  }
  position_count_ = static_cast<int>(nodes_.size());
  for (Instruction* op : computation.instructions()) {
    if (OnlyForwards(*op) && !op->Is(Opcode::kBitcast)) continue;
    for (int i = 0; i < op->operand_count(); ++i) {
      first_operand_leaf_[op->index].push_back(static_cast<int>(nodes_.size()));
      for (int leaf = 0; leaf < op->operand_shape(i).leaf_count(); ++leaf)
        add_use(op, {i, leaf}, {op->operand(i), leaf});
    }
  }
  first_result_ = static_cast<int>(nodes_.size());
  for (int leaf = 0; leaf < computation.root()->shape.leaf_count(); ++leaf)
    add_use(nullptr, {0, leaf}, {computation.root(), leaf});
}

absl::Status LayoutConstraints::Set(int node, const Shape& shape, Strength strength,
                                    absl::FunctionRef<std::string()> describe) {
  std::optional<Constraint>& constraint = nodes_[node].constraint;
  if (constraint && constraint->strength == Strength::kMandatory) {
    if (strength == Strength::kPreferred ||
        SameElementOrder(shape.WithLayout(constraint->layout), shape))
      return absl::OkStatus();
    return Invalid(describe(), " must have both the layouts ", AttributeText(constraint->layout),
                   " and ", AttributeText(shape.minor_to_major()));
  }
  constraint = {shape.minor_to_major(), strength};
  worklist_.push_back({node, strength == Strength::kMandatory});
  return absl::OkStatus();
}

absl::Status LayoutConstraints::SetBuffer(Position buffer, const Shape& shape, Strength strength) {
  return Set(nodes_[NodeAt(buffer)].buffer, shape, strength, [&] {
    return absl::StrCat(Describe(*buffer.instruction), ": the buffer ", buffer.ToString());
  });
}

absl::Status LayoutConstraints::SetOperand(Instruction& op, OperandLeaf operand, const Shape& shape,
                                           Strength strength) {
  const int use = NodeAt(op, operand);
  HLOV_RETURN_IF_ERROR(Set(use, shape, strength, [&] {
    return absl::StrCat(Describe(op), ": the operand ", operand.In(op).ToString());
  }));
  // A copy that nothing else uses can change the layout on the way, which saves a second one.
  const Node& buffer = nodes_[nodes_[use].buffer];
  const auto same_use = [&](int other) {
    return other == use || (nodes_[other].op && nodes_[other].op->Is(Opcode::kSendDone));
  };
  if (buffer.op->Is(Opcode::kCopy) && absl::c_all_of(buffer.uses, same_use)) {
    Suggest(nodes_[use].buffer, nodes_[use].constraint->layout, /*depth_first=*/false);
  }
  return absl::OkStatus();
}

absl::Status LayoutConstraints::SetResult(int leaf, const Shape& shape, Strength strength) {
  return Set(first_result_ + leaf, shape, strength,
             [&] { return absl::StrCat("leaf ", leaf, " of the result"); });
}

void LayoutConstraints::Suggest(int node, const std::optional<IntList>& layout, bool depth_first) {
  if (!layout || nodes_[node].constraint) return;
  nodes_[node].constraint = {*layout, Strength::kPreferred};
  depth_first ? worklist_.push_front({node, true}) : worklist_.push_back({node, false});
}

void LayoutConstraints::SpreadFromBuffer(int node, bool depth_first) {
  const Node& buffer = nodes_[node];
  const IntList& layout = buffer.constraint->layout;
  // There is only one such layout, so it says nothing about what its neighbours would like.
  if (layout.size() <= 1) return;
  for (const OperandLeaf& operand : OperandsLinkedTo(*buffer.op, buffer.place.leaf)) {
    Suggest(NodeAt(*buffer.op, operand), OperandLayoutFor(*buffer.op, layout), depth_first);
  }
  for (const int use : buffer.uses) {
    const Node& user = nodes_[use];
    if (!user.op) continue;
    for (const int leaf : ResultsLinkedTo(*user.op, user.place)) {
      Suggest(NodeAt({user.op, leaf}), ResultLayoutFor(*user.op, layout), depth_first);
    }
  }
}

void LayoutConstraints::Spread() {
  // Mandatory constraints spread in the order in which they were set, ahead of all preferred ones.
  std::stable_partition(worklist_.begin(), worklist_.end(),
                        [](const Pending& pending) { return pending.depth_first; });
  while (!worklist_.empty()) {
    const auto [node, depth_first] = worklist_.front();
    worklist_.pop_front();
    if (node < position_count_) {
      SpreadFromBuffer(node, depth_first);
    } else {
      Suggest(nodes_[node].buffer, nodes_[node].constraint->layout, depth_first);
    }
  }
}

void LayoutConstraints::Complete() {
  Spread();
  for (int node = 0; node < position_count_; ++node) {
    if (nodes_[node].buffer != node || nodes_[node].constraint) continue;
    Suggest(node, Shape::RowMajor(nodes_[node].op->shape.leaf(nodes_[node].place.leaf).rank()),
            /*depth_first=*/false);
    Spread();
  }
}

const IntList* LayoutConstraints::LayoutAt(Position position) const {
  const std::optional<Constraint>& constraint = nodes_[nodes_[NodeAt(position)].buffer].constraint;
  return constraint ? &constraint->layout : nullptr;
}

std::optional<Strength> LayoutConstraints::StrengthAt(Position position) const {
  const std::optional<Constraint>& constraint = nodes_[nodes_[NodeAt(position)].buffer].constraint;
  return constraint ? std::optional(constraint->strength) : std::nullopt;
}

const IntList* LayoutConstraints::MandatoryOperandLayout(const Instruction& op,
                                                         OperandLeaf operand) const {
  if (first_operand_leaf_[op.index].empty()) return nullptr;
  const std::optional<Constraint>& constraint = nodes_[NodeAt(op, operand)].constraint;
  return constraint && constraint->strength == Strength::kMandatory ? &constraint->layout : nullptr;
}

}  // namespace hlov
