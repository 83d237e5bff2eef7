// The layout constraints of one computation, and how they spread.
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
  // Gives each buffer that is still free the row-major layout, one at a time, spreading each.
  void Complete();

  // Null while there is no constraint. A position has the layout of the buffer that it forwards.
  const IntList* LayoutAt(Position position) const;
  const IntList* MandatoryOperandLayout(const Instruction& op, OperandLeaf operand) const;
  std::optional<Strength> StrengthAt(Position position) const;

 private:
  struct Constraint {
    IntList layout;
    Strength strength;
  };
  // Positions come first in the numbering, then operand leaves, then the leaves of the result.
  struct Node {
    Instruction* op;
    // For a position, the operand is -1; for the result, `op` is null.
    OperandLeaf place;
    // The node of the buffer that is at this place.
    int buffer;
    std::optional<Constraint> constraint;
    std::vector<int> uses;
  };
  struct Pending {
    int node;
    bool depth_first;
  };

  int NodeAt(Position position) const {
    return first_leaf_[position.instruction->index] + position.leaf;
  }
  int NodeAt(const Instruction& op, OperandLeaf operand) const {
    return first_operand_leaf_[op.index][operand.operand] + operand.leaf;
  }
  absl::Status Set(int node, const Shape& shape, Strength strength,
                   absl::FunctionRef<std::string()> describe);
  void Suggest(int node, const std::optional<IntList>& layout, bool depth_first);
  void SpreadFromBuffer(int node, bool depth_first);

  std::vector<Node> nodes_;
  std::vector<int> first_leaf_;
  std::vector<absl::InlinedVector<int, 2>> first_operand_leaf_;
  int position_count_ = 0;
  int first_result_ = 0;
  std::deque<Pending> worklist_;
};

}  // namespace hlov
