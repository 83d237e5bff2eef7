#include "hlov/passes/layout/layout_rules.h"

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// The layout of `to` under which it has the bytes of `from`, if a reshape between them allows one.
std::optional<IntList> ReshapedLayout(const Shape& from, const Shape& to) {
  if (from.element_count() == 0) return Shape::RowMajor(to.rank());
  // Each dimension of `to` must be a run of evenly spaced elements, made of whole or split
  // dimensions of `from` that are neighbours in memory.
  const IntList strides = from.strides();
  IntList to_strides(to.rank());
  int64_t count = 1;
  int64_t stride = 1;
  int64_t next = from.rank() - 1;
  for (int64_t d = to.rank() - 1; d >= 0; --d) {
    for (; count % to.dimension(d) != 0; --next) {
      if (from.dimension(next) == 1) continue;
      if (count == 1) stride = strides[next];
      if (strides[next] != stride * count) return std::nullopt;
      count *= from.dimension(next);
    }
    to_strides[d] = stride;
    stride *= to.dimension(d);
    count /= to.dimension(d);
  }
  IntList layout = Shape::RowMajor(to.rank());
  absl::c_stable_sort(layout, [&](int64_t a, int64_t b) { return to_strides[a] < to_strides[b]; });
  return layout;
}

// The order that `layout` puts on `dimensions`, with each named by its place in that list.
IntList Restricted(IntSpan layout, IntSpan dimensions) {
  IntList order;
  for (const int64_t d : layout) {
    if (Contains(dimensions, d)) order.push_back(PositionOf(dimensions, d));
  }
  return order;
}

bool IsLinked(const Instruction& op, int leaf, OperandLeaf operand) {
  if (op.Is(Opcode::kWhile)) return operand.leaf == leaf;
  if (Family(op.opcode) == OpFamily::kControl)
    return operand.In(op).shape().dimensions() == op.shape.leaf(leaf).dimensions();
  if (op.Is(Opcode::kReduce)) return operand.operand < VariadicCount(op);
  if (Info(op.opcode).layout == LayoutRule::kMapped) return op.shape.is_array();
  return MustFollowResult(op, operand.operand);
}

// Guessing which operand of a call becomes which result is not worth quadratic time.
bool TooWideToLink(const Instruction& op) {
  constexpr int kMaxLeaves = 32;
  return Family(op.opcode) == OpFamily::kControl && op.shape.leaf_count() > kMaxLeaves;
}

}  // namespace

bool MustFollowResult(const Instruction& op, int operand) {
  switch (Info(op.opcode).layout) {
    case LayoutRule::kSame: return op.operand_shape(operand).rank() == op.shape.leaf(0).rank();
    case LayoutRule::kTargets: return operand < op.shape.leaf_count();
    case LayoutRule::kAny:
    case LayoutRule::kMapped: return false;
  }
  HLOV_UNREACHABLE();
}

std::vector<OperandLeaf> OperandsLinkedTo(const Instruction& op, int leaf) {
  if (op.Is(Opcode::kWhile)) return {{0, leaf}};
  std::vector<OperandLeaf> operands;
  for (int i = 0; i < op.operand_count() && !TooWideToLink(op); ++i) {
    for (int part = 0; part < op.operand_shape(i).leaf_count(); ++part) {
      if (IsLinked(op, leaf, {i, part})) operands.push_back({i, part});
    }
  }
  return operands;
}

std::vector<int> ResultsLinkedTo(const Instruction& op, OperandLeaf operand) {
  if (op.Is(Opcode::kWhile)) return {operand.leaf};
  std::vector<int> leaves;
  for (int leaf = 0; leaf < op.shape.leaf_count() && !TooWideToLink(op); ++leaf) {
    if (IsLinked(op, leaf, operand)) leaves.push_back(leaf);
  }
  return leaves;
}

std::optional<IntList> OperandLayoutFor(const Instruction& op, const IntList& result_layout) {
  switch (op.opcode) {
    case Opcode::kReduce: return std::nullopt;
    case Opcode::kReshape:
      return ReshapedLayout(op.shape.WithLayout(result_layout), op.operand_shape(0));
    case Opcode::kTranspose: return Pick(op[attr::kDimensions], result_layout);
    default: return result_layout;
  }
}

std::optional<IntList> ResultLayoutFor(const Instruction& op, const IntList& operand_layout) {
  switch (op.opcode) {
    case Opcode::kReduce:
      return Restricted(operand_layout,
                        OtherDimensions(std::ssize(operand_layout), op[attr::kDimensions]));
    case Opcode::kReshape:
      return ReshapedLayout(op.operand_shape(0).WithLayout(operand_layout), op.shape);
    case Opcode::kTranspose: return Restricted(operand_layout, op[attr::kDimensions]);
    default: return operand_layout;
  }
}

bool MovesNoBytes(const Instruction& op) {
  if (!op.Is(Opcode::kReshape) && !op.Is(Opcode::kTranspose)) return false;
  const std::optional<IntList> free = ResultLayoutFor(op, op.operand_shape(0).minor_to_major());
  return free && op.shape.is_plain() && op.operand_shape(0).is_plain() &&
         SameElementOrder(op.shape.WithLayout(*free), op.shape);
}

}  // namespace hlov
