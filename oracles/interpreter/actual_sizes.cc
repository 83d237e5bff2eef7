#include "hlov/oracles/interpreter/actual_sizes.h"

#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/oracles/interpreter/leaves.h"

namespace hlov {
namespace {

constexpr absl::string_view kMisfit = "the dynamic sizes do not fit the op";

// A copy of an op whose operands have the shapes of these values.
class SizedOp {
 public:
  SizedOp(const Instruction& original, LeafSpan values) : op(original), operands_(values.size()) {
    op.shape = op.shape.WithoutExtras();
    for (int i = 0; i < op.operand_count(); ++i) {
      operands_[i].shape = values[i].shape().WithLayout(original.operand_shape(i).minor_to_major());
      op.operands[i] = &operands_[i];
    }
  }
  SizedOp(const SizedOp&) = delete;

  // None if the sizes do not fit.
  std::optional<Leaves> Run(LeafSpan values, Evaluator& evaluator) {
    const absl::StatusOr<Shape> shape = InferShape(op);
    if (!shape.ok()) return std::nullopt;
    op.shape = *shape;
    return evaluator.Evaluate(op, values);
  }

  Instruction op;

 private:
  std::vector<Instruction> operands_;
};

int64_t SizeFrom(const Literal& size, int64_t bound, const Instruction& op, Applier& applier) {
  const int64_t value = size.Int(0);
  if (value < 0 || value > bound) applier.NoteUnspecified(op, "a size is outside its bounds");
  return std::clamp<int64_t>(value, 0, bound);
}

Literal SetDimensionSize(const Instruction& op, LeafSpan operands, Applier& applier) {
  const int64_t dimension = op[attr::kDimensions][0];
  IntList sizes = operands[0].shape().dimensions();
  const int64_t size = SizeFrom(operands[1], op.shape.dimension(dimension), op, applier);
  if (size > sizes[dimension]) applier.NoteUnspecified(op, "it uncovers padding");
  sizes[dimension] = size;
  return Resized(operands[0], sizes);
}

Literal DynamicReshape(const Instruction& op, LeafSpan operands, Applier& applier) {
  IntList sizes;
  for (int64_t i = 0; i < op.shape.rank(); ++i)
    sizes.push_back(SizeFrom(operands[1 + i], op.shape.dimension(i), op, applier));
  const Shape shape = Shape::Array(op.shape.type(), sizes);
  if (shape.element_count() == operands[0].size()) return operands[0].Reinterpreted(shape);
  applier.NoteUnspecified(op, kMisfit);
  return Literal(shape);
}

void CropTiedDimensions(const Instruction& op, Leaves& operands, Applier& applier) {
  for (const std::vector<OperandDimension>& tie : TiedDimensions(op)) {
    int64_t least = std::numeric_limits<int64_t>::max();
    for (const auto& [operand, dimension] : tie)
      least = std::min(least, operands[operand].shape().dimension(dimension));
    for (const auto& [operand, dimension] : tie) {
      IntList sizes = operands[operand].shape().dimensions();
      if (sizes[dimension] == least) continue;
      if (op.operand_shape(operand).is_bounded(dimension))
        applier.NoteUnspecified(op, "its operands differ in size");
      sizes[dimension] = least;
      operands[operand] = Resized(operands[operand], sizes);
    }
  }
}

// A window that spans the bound of a dimension spans its actual size.
IntList WindowSizes(IntList sizes, const Shape& declared, const Shape& actual) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1 && sizes[i] == declared.dimension(i)) sizes[i] = actual.dimension(i);
  }
  return sizes;
}

IntList ReshapedSizes(const Instruction& reshape, const Shape& actual) {
  IntList sizes = reshape.shape.dimensions();
  for (int64_t i = 0; i < reshape.shape.rank(); ++i) {
    if (!reshape.shape.is_bounded(i)) continue;
    const std::optional<ReshapedSize> size = SizeAfterReshape(reshape, i);
    if (size)
      sizes[i] = Product(Pick(actual.dimensions(), size->operand_dimensions)) / size->divisor;
  }
  return sizes;
}

// Puts the actual sizes where the op spells sizes out.
void FitToOperands(const Instruction& original, Instruction& op) {
  if (op.operands.empty()) return;
  const Shape& declared = original.operand_shape(0);
  const Shape& actual = op.operand_shape(0);
  if (op.Is(Opcode::kBroadcast)) {
    IntList sizes = op.shape.dimensions();
    for (int64_t i = 0; i < actual.rank(); ++i) {
      if (actual.dimension(i) != declared.dimension(i))
        sizes[op[attr::kDimensions][i]] = actual.dimension(i);
    }
    op.shape = Shape::Array(op.shape.type(), sizes);
  } else if (op.Is(Opcode::kReshape)) {
    op.shape = Shape::Array(op.shape.type(), ReshapedSizes(original, actual));
  } else if (op.Is(Opcode::kSlice)) {
    SliceBounds bounds = op[attr::kSlice];
    for (int64_t i = 0; i < actual.rank(); ++i) {
      if (!original.shape.is_bounded(i)) continue;
      bounds[i].start = std::min(bounds[i].start, actual.dimension(i));
      bounds[i].limit = std::min(bounds[i].limit, actual.dimension(i));
    }
    op.attributes.Set({attr::kSlice, bounds});
  } else if (op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather)) {
    const auto key = op.Is(Opcode::kGather) ? attr::kSliceSizes : attr::kDynamicSliceSizes;
    op.attributes.Set({key, WindowSizes(op[key], declared, actual)});
  }
}

// Start indices are held to an array's actual size here, and to its bound in XLA. So the op is run
// again with noise in the padding, and any difference shows an index that reaches into it.
bool ReachesIntoPadding(const Instruction& op, Leaves operands, const Leaves& results,
                        Evaluator& evaluator) {
  const bool has_start_indices = op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather) ||
                                 op.Is(Opcode::kDynamicUpdateSlice) || op.Is(Opcode::kScatter);
  if (!has_start_indices || operands[0].shape().Compatible(op.operand_shape(0))) return false;
  for (int i = 0; i < op.shape.leaf_count(); ++i) {
    const Literal array = operands[i];
    const IntList& bounds = op.operand_shape(i).dimensions();
    operands[i] = Literal(op.operand_shape(i));
    for (int64_t k = 0; k < operands[i].size(); ++k) {
      constexpr double kNoise = 5;
      operands[i].CopyElement(k, Literal::OfNumber(array.type(), kNoise), 0);
    }
    ForEachIndex(array.shape().dimensions(), [&](const IntList& index) {
      operands[i].CopyElement(RowMajorOffset(index, bounds), array,
                              RowMajorOffset(index, array.shape().dimensions()));
    });
  }
  const std::optional<Leaves> padded = SizedOp(op, operands).Run(operands, evaluator);
  const auto agree = [](const Literal& result, const Literal& of_padded) {
    return result == Resized(of_padded, result.shape().dimensions());
  };
  return padded && !absl::c_equal(results, *padded, agree);
}

}  // namespace

bool NeedsActualSizes(const Instruction& op, LeafSpan operands) {
  if (op.Is(Opcode::kSetDimensionSize) || op.Is(Opcode::kDynamicReshape)) return true;
  if (!op.shape.is_plain()) return true;
  // XLA follows sizes through instructions whose shapes do not show them.
  for (int i = 0; i < op.operand_count(); ++i) {
    if (operands[i].size() != op.operand_shape(i).element_count()) return true;
    if (!op.operand_shape(i).is_plain()) return true;
  }
  return false;
}

Leaves EvaluateAtActualSizes(const Instruction& op, LeafSpan given, Evaluator& evaluator) {
  if (op.Is(Opcode::kSetDimensionSize)) return {SetDimensionSize(op, given, evaluator)};
  if (op.Is(Opcode::kDynamicReshape)) return {DynamicReshape(op, given, evaluator)};
  Leaves operands = CopyLeaves(given);
  CropTiedDimensions(op, operands, evaluator);
  SizedOp sized(op, operands);
  FitToOperands(op, sized.op);
  const std::optional<Leaves> results = sized.Run(operands, evaluator);
  if (!results) {
    evaluator.NoteUnspecified(op, kMisfit);
    return ZeroLeaves(op.shape);
  }
  // The padded op still folds its initial value in.
  const bool is_reduction = op.Is(Opcode::kReduce) || op.Is(Opcode::kReduceWindow);
  if (is_reduction && operands[0].size() == 0) {
    const LeafSpan initial = given.subspan(VariadicCount(op));
    NoteIfNoIdentity(op, initial, /*sample=*/initial, evaluator);
  }
  if (ReachesIntoPadding(op, operands, *results, evaluator))
    evaluator.NoteUnspecified(op, "an index is past the dynamic size");
  return *results;
}

}  // namespace hlov
