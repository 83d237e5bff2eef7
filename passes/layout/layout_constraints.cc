#include "hlov/passes/layout/layout_constraints.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/passes/layout/layout_rules.h"

namespace hlov {
namespace {

// For each of the first leaves of the result, the operand leaf that it shares one layout with.
std::vector<OperandLeaf> LeavesWithSameLayout(const Instruction& op) {
  // The layouts of a pair are all required.
  if (op.Is(Opcode::kBitcast) || IsAsync(op.opcode)) return {};
  if (!op.Is(Opcode::kRecvDone)) return Forwarded(op);
  std::vector<OperandLeaf> received(op.shape.element(0).leaf_count());
  for (int leaf = 0; leaf < std::ssize(received); ++leaf) received[leaf].leaf = leaf;
  return received;
}

}  // namespace

LayoutConstraints::LayoutConstraints(const Computation& computation)
    : first_use_(computation.size()) {
  Instruction* root = computation.root();
  size_t likely_node_count = root->shape.leaf_count();
  for (const Instruction* op : computation.instructions())
    likely_node_count += op->shape.leaf_count() + op->operands.size();
  nodes_.reserve(likely_node_count);

  for (Instruction* op : computation.instructions()) AddPositions(*op);
  position_count_ = next_id();
  for (Instruction* op : computation.instructions()) {
    if (!ForwardsLayouts(*op)) AddOperandUses(*op);
  }
  first_result_ = next_id();
  for (int leaf = 0; leaf < root->shape.leaf_count(); ++leaf)
    AddUse({.kind = Node::Kind::kResultUse, .leaf = leaf, .buffer = BufferAt({root, leaf})});
}

void LayoutConstraints::AddPositions(Instruction& op) {
  first_position_.push_back(next_id());
  const std::vector<OperandLeaf> sources = LeavesWithSameLayout(op);
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const NodeId buffer = leaf < std::ssize(sources) ? BufferAt(sources[leaf].In(op)) : next_id();
    nodes_.push_back({.kind = Node::Kind::kPosition, .op = &op, .leaf = leaf, .buffer = buffer});
  }
}

void LayoutConstraints::AddOperandUses(Instruction& op) {
  for (int i = 0; i < op.operand_count(); ++i) {
    first_use_[op.index].push_back(next_id());
    for (int leaf = 0; leaf < op.operand_shape(i).leaf_count(); ++leaf) {
      AddUse({.kind = Node::Kind::kOperandUse,
              .op = &op,
              .operand = i,
              .leaf = leaf,
              .buffer = BufferAt({op.operand(i), leaf})});
    }
  }
}

void LayoutConstraints::AddUse(Node use) {
  nodes_[use.buffer].uses.push_back(next_id());
  nodes_.push_back(std::move(use));
}

absl::Status LayoutConstraints::Set(NodeId node, const Shape& shape, Strength strength,
                                    absl::FunctionRef<std::string()> describe) {
  std::optional<Constraint>& constraint = nodes_[node].constraint;
  if (constraint && constraint->strength == Strength::kMandatory) {
    if (strength == Strength::kPreferred) return absl::OkStatus();
    if (SameElementOrder(shape.WithLayout(constraint->layout), shape)) return absl::OkStatus();
    return Invalid(describe(), " must have both the layouts ", AttributeText(constraint->layout),
                   " and ", AttributeText(shape.minor_to_major()));
  }
  constraint = {.layout = shape.minor_to_major(), .strength = strength};
  const Order order = strength == Strength::kMandatory ? Order::kDepthFirst : Order::kBreadthFirst;
  worklist_.push_back({node, order});
  return absl::OkStatus();
}

absl::Status LayoutConstraints::SetBuffer(Position buffer, const Shape& shape, Strength strength) {
  return Set(BufferAt(buffer), shape, strength, [&] {
    return absl::StrCat(Describe(*buffer.instruction), ": the buffer ", buffer.ToString());
  });
}

absl::Status LayoutConstraints::SetOperand(Instruction& op, OperandLeaf operand, const Shape& shape,
                                           Strength strength) {
  const NodeId use = NodeAt(op, operand);
  HLOV_RETURN_IF_ERROR(Set(use, shape, strength, [&] {
    return absl::StrCat(Describe(op), ": the operand ", operand.In(op).ToString());
  }));
  // That copy can change the layout on the way, which saves a second one.
  if (IsOnlyUseOfACopy(use))
    Prefer(nodes_[use].buffer, nodes_[use].constraint->layout, Order::kBreadthFirst);
  return absl::OkStatus();
}

absl::Status LayoutConstraints::SetResult(int leaf, const Shape& shape, Strength strength) {
  return Set(first_result_ + leaf, shape, strength,
             [&] { return absl::StrCat("leaf ", leaf, " of the result"); });
}

bool LayoutConstraints::IsOnlyUseOfACopy(NodeId use) const {
  const Node& buffer = nodes_[nodes_[use].buffer];
  if (!buffer.op->Is(Opcode::kCopy)) return false;
  return absl::c_all_of(buffer.uses, [&](NodeId other) {
    // A send-done only ends the use that its send began.
    const Node& node = nodes_[other];
    const bool ends_send = node.kind == Node::Kind::kOperandUse && node.op->Is(Opcode::kSendDone);
    return other == use || ends_send;
  });
}

void LayoutConstraints::Prefer(NodeId node, const std::optional<IntList>& layout, Order order) {
  if (!layout || nodes_[node].constraint) return;
  nodes_[node].constraint = {.layout = *layout, .strength = Strength::kPreferred};
  if (order == Order::kDepthFirst) {
    worklist_.push_front({node, order});
  } else {
    worklist_.push_back({node, order});
  }
}

void LayoutConstraints::SpreadFromBuffer(NodeId node, Order order) {
  const Node& buffer = nodes_[node];
  const IntList& layout = buffer.constraint->layout;
  // A scalar or vector has only one layout, which says nothing about what its neighbours would
  // like.
  if (layout.size() <= 1) return;

  const Instruction& producer = *buffer.op;
  for (const OperandLeaf& operand : OperandsLinkedTo(producer, buffer.leaf))
    Prefer(NodeAt(producer, operand), OperandLayoutFor(producer, layout), order);

  for (const NodeId id : buffer.uses) {
    const Node& use = nodes_[id];
    if (use.kind != Node::Kind::kOperandUse) continue;
    for (const int leaf : ResultsLinkedTo(*use.op, {use.operand, use.leaf}))
      Prefer(NodeAt({use.op, leaf}), ResultLayoutFor(*use.op, layout), order);
  }
}

void LayoutConstraints::Spread() {
  // Mandatory constraints spread in the order in which they were set, ahead of all preferred ones.
  std::stable_partition(worklist_.begin(), worklist_.end(),
                        [](const Pending& pending) { return pending.order == Order::kDepthFirst; });
  while (!worklist_.empty()) {
    const Pending pending = worklist_.front();
    worklist_.pop_front();
    const Node& node = nodes_[pending.node];
    if (node.kind == Node::Kind::kPosition) {
      SpreadFromBuffer(pending.node, pending.order);
    } else {
      Prefer(node.buffer, node.constraint->layout, pending.order);
    }
  }
}

void LayoutConstraints::Complete() {
  Spread();
  for (NodeId id = 0; id < position_count_; ++id) {
    const Node& node = nodes_[id];
    const bool is_free_buffer = node.buffer == id && !node.constraint;
    if (!is_free_buffer) continue;
    Prefer(id, Shape::RowMajor(node.op->shape.leaf(node.leaf).rank()), Order::kBreadthFirst);
    Spread();
  }
}

const IntList* LayoutConstraints::LayoutAt(Position position) const {
  const std::optional<Constraint>& constraint = nodes_[BufferAt(position)].constraint;
  return constraint ? &constraint->layout : nullptr;
}

Shape LayoutConstraints::ShapeOf(Instruction* op) const {
  return op->shape.MapLeaves([&](const Shape& leaf, int number) {
    const IntList* layout = LayoutAt({op, number});
    return layout ? leaf.WithLayout(*layout) : leaf.WithoutLayouts();
  });
}

const IntList* LayoutConstraints::MandatoryOperandLayout(const Instruction& op,
                                                         OperandLeaf operand) const {
  if (first_use_[op.index].empty()) return nullptr;
  const std::optional<Constraint>& constraint = nodes_[NodeAt(op, operand)].constraint;
  if (!constraint || constraint->strength != Strength::kMandatory) return nullptr;
  return &constraint->layout;
}

}  // namespace hlov
