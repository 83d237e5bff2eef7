#include "hlov/passes/layout/layout_rules.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/index_map.h"

namespace hlov {
namespace {

bool FollowsIndexMap(const Instruction& op) {
  return Info(op.opcode).layout == LayoutRule::kMapped;
}

// The layout that gives an array these strides, if there are any. Ties stay in row-major order.
std::optional<IntList> LayoutWithStrides(const std::optional<IntList>& strides) {
  if (!strides) return std::nullopt;
  IntList layout = Shape::RowMajor(std::ssize(*strides));
  absl::c_stable_sort(layout, [&](int64_t a, int64_t b) { return (*strides)[a] < (*strides)[b]; });
  return layout;
}

// The result's dimensions in the order that the operand's have. Folded ones drop out.
IntList OrderInResult(const CoordinateMaps& coordinates, const IntList& operand_layout) {
  IntList layout;
  for (const int64_t d : operand_layout) {
    if (coordinates[d].source) layout.push_back(*coordinates[d].source);
  }
  return layout;
}

// The reverse, for a map that permutes the dimensions.
IntList OrderInOperand(const CoordinateMaps& coordinates, const IntList& result_layout) {
  IntList operand_dimension_of(coordinates.size());
  for (int64_t d = 0; d < std::ssize(coordinates); ++d)
    operand_dimension_of[*coordinates[d].source] = d;
  return Pick(operand_dimension_of, result_layout);
}

// Not for a while, whose slots link one to one.
bool IsLinked(const Instruction& op, int leaf, OperandLeaf operand) {
  if (Family(op.opcode) == OpFamily::kControl) {
    // A guess: a callee tends to compute a result from the arguments that have its dimensions.
    return operand.In(op).shape().dimensions() == op.shape.leaf(leaf).dimensions();
  }
  if (op.Is(Opcode::kReduce)) return operand.operand < VariadicCount(op);
  if (FollowsIndexMap(op)) return op.shape.is_array();
  return MustFollowResult(op, operand.operand);
}

// Guessing which operand of a call becomes which result is not worth quadratic time.
bool IsTooWideToLink(const Instruction& op) {
  constexpr int kMaxLeaves = 32;
  return Family(op.opcode) == OpFamily::kControl && op.shape.leaf_count() > kMaxLeaves;
}

}  // namespace

bool ForwardsLayouts(const Instruction& op) { return OnlyForwards(op) && !op.Is(Opcode::kBitcast); }

bool MustFollowResult(const Instruction& op, int operand) {
  switch (Info(op.opcode).layout) {
    case LayoutRule::kSame: return op.operand_shape(operand).rank() == op.shape.leaf(0).rank();
    case LayoutRule::kTargets: return operand < TargetCount(op);
    case LayoutRule::kAny:
    case LayoutRule::kMapped: return false;
  }
  HLOV_UNREACHABLE();
}

std::vector<OperandLeaf> OperandsLinkedTo(const Instruction& op, int leaf) {
  if (op.Is(Opcode::kWhile)) return {{.operand = 0, .leaf = leaf}};
  if (IsTooWideToLink(op)) return {};
  std::vector<OperandLeaf> operands;
  for (int i = 0; i < op.operand_count(); ++i) {
    for (int part = 0; part < op.operand_shape(i).leaf_count(); ++part) {
      const OperandLeaf operand{.operand = i, .leaf = part};
      if (IsLinked(op, leaf, operand)) operands.push_back(operand);
    }
  }
  return operands;
}

std::vector<int> ResultsLinkedTo(const Instruction& op, OperandLeaf operand) {
  if (op.Is(Opcode::kWhile)) return {operand.leaf};
  if (IsTooWideToLink(op)) return {};
  std::vector<int> leaves;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    if (IsLinked(op, leaf, operand)) leaves.push_back(leaf);
  }
  return leaves;
}

std::optional<IntList> OperandLayoutFor(const Instruction& op, const IntList& result_layout) {
  if (!FollowsIndexMap(op)) return result_layout;
  // The result does not say where the folded dimensions should go.
  if (Info(op.opcode).cost == Cost::kFold) return std::nullopt;
  const std::optional<IndexMap> map = OperandIndexMap(op, /*operand=*/0);
  if (!map) return std::nullopt;
  if (map->coordinates()) return OrderInOperand(*map->coordinates(), result_layout);
  if (op.shape.element_count() == 0) return Shape::RowMajor(op.operand_shape(0).rank());
  const IntList result_strides = op.shape.WithLayout(result_layout).strides();
  return LayoutWithStrides(OperandStrides(*map, result_strides));
}

std::optional<IntList> ResultLayoutFor(const Instruction& op, const IntList& operand_layout) {
  if (!FollowsIndexMap(op)) return operand_layout;
  const std::optional<IndexMap> map = OperandIndexMap(op, /*operand=*/0);
  if (!map) return std::nullopt;
  if (map->coordinates()) return OrderInResult(*map->coordinates(), operand_layout);
  if (op.shape.element_count() == 0) return Shape::RowMajor(op.shape.rank());
  const IntList operand_strides = op.operand_shape(0).WithLayout(operand_layout).strides();
  return LayoutWithStrides(ResultStrides(*map, operand_strides));
}

bool MovesNoBytes(const Instruction& op) {
  if (!op.Is(Opcode::kReshape) && !op.Is(Opcode::kTranspose)) return false;
  if (!HasPlainShapes(op)) return false;
  const std::optional<IntList> as_bitcast =
      ResultLayoutFor(op, op.operand_shape(0).minor_to_major());
  return as_bitcast && SameElementOrder(op.shape.WithLayout(*as_bitcast), op.shape);
}

}  // namespace hlov
