// The layout constraints of one computation, and how they spread.
//
// A constraint sits on a buffer, or on a use of one: a leaf of an operand or of the computation's
// result. A use may differ from its buffer, at the price of a copy. A constraint spreads from a use
// to its buffer, and from a buffer across the links of layout_rules.h: to the operands of the op
// that defines it, and to the results of its users. It spreads only as a preference, and only to
// where there is no constraint yet, so the first to arrive wins.
//
// Example: in the chain a -> b -> c -> d -> e of negates, a is set to {0,1} and then e to {1,0}. If
// both are mandatory, a's layout runs on to d before e's has its turn. If both are preferred, they
// spread in turns and meet in the middle, so that b is {0,1} and d is {1,0}.
#pragma once

#include <deque>

#include "hlov/core/analysis/in_place.h"

namespace hlov {

enum class Strength : uint8_t { kPreferred, kMandatory };

class LayoutConstraints {
 public:
  explicit LayoutConstraints(const Computation& computation);

  // Each takes the layout of an array shape. A preferred constraint gives way to any later one; a
  // mandatory one to none, and a second, different mandatory one is an error.
  absl::Status SetBuffer(Position buffer, const Shape& shape, Strength strength);
  absl::Status SetOperand(Instruction& op, OperandLeaf operand, const Shape& shape,
                          Strength strength);
  absl::Status SetResult(int leaf, const Shape& shape, Strength strength);

  // Carries the constraints over to the buffers and operands that have none, as preferences: depth
  // first from mandatory ones, breadth first from preferred ones.
  void Spread();
  // Spreads, and then gives each buffer that is still free the row-major layout, one at a time,
  // spreading each.
  void Complete();

  // Null while there is no constraint. A position has the layout of the buffer that it forwards.
  const IntList* LayoutAt(Position position) const;
  // The op's shape with the layouts that its buffers have so far. The others are unset.
  Shape ShapeOf(Instruction* op) const;
  // Null unless there is a mandatory constraint on this use.
  const IntList* MandatoryOperandLayout(const Instruction& op, OperandLeaf operand) const;

 private:
  using NodeId = int;
  struct Constraint {
    IntList layout;
    Strength strength;
  };
  struct Node {
    enum class Kind : uint8_t { kPosition, kOperandUse, kResultUse };

    Kind kind;
    // For a position or an operand use.
    Instruction* op = nullptr;
    // For an operand use.
    int operand = 0;
    int leaf = 0;
    // The position that defines the buffer which is here. Of the positions, only those have a
    // constraint and uses.
    NodeId buffer = 0;
    std::optional<Constraint> constraint;
    std::vector<NodeId> uses;
  };
  enum class Order : uint8_t { kDepthFirst, kBreadthFirst };
  struct Pending {
    NodeId node;
    Order order;
  };

  NodeId next_id() const { return static_cast<NodeId>(nodes_.size()); }
  NodeId NodeAt(Position position) const {
    return first_position_[position.instruction->index] + position.leaf;
  }
  NodeId NodeAt(const Instruction& op, OperandLeaf operand) const {
    return first_use_[op.index][operand.operand] + operand.leaf;
  }
  NodeId BufferAt(Position position) const { return nodes_[NodeAt(position)].buffer; }

  void AddPositions(Instruction& op);
  void AddOperandUses(Instruction& op);
  void AddUse(Node use);
  absl::Status Set(NodeId node, const Shape& shape, Strength strength,
                   absl::FunctionRef<std::string()> describe);
  bool IsOnlyUseOfACopy(NodeId use) const;
  void Prefer(NodeId node, const std::optional<IntList>& layout, Order order);
  void SpreadFromBuffer(NodeId node, Order order);

  // Positions come first, then operand uses, then the leaves of the result.
  std::vector<Node> nodes_;
  // By instruction.
  std::vector<NodeId> first_position_;
  // By instruction and operand. Empty for an op that only forwards its operands.
  std::vector<absl::InlinedVector<NodeId, 2>> first_use_;
  int position_count_ = 0;
  NodeId first_result_ = 0;
  std::deque<Pending> worklist_;
};

}  // namespace hlov
