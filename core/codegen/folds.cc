#include "hlov/core/codegen/folds.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/conversions.h"
#include "hlov/core/codegen/fold_loops.h"
#include "hlov/core/kernel/reducers.h"
#include "hlov/core/kernel/vectorization.h"

namespace hlov::codegen {
namespace {

// In ConvolutionRoles, the spatial dimensions follow two others.
constexpr size_t kFirstSpatial = 2;

// What a reduce and a reduce-window share: all but the terms.
Fold FoldWithReducer(ElementEmitter& emitter, const Instruction& op) {
  const int count = VariadicCount(op);
  const Computation& reducer = *op.callee();
  Fold fold{.is_sum = IsSum(op)};
  for (int i = 0; i < count; ++i) {
    fold.types.push_back(op.operand_shape(i).type());
    fold.initial.push_back(emitter.EmitOperand(op, count + i, kScalarIndex));
  }
  fold.combine = [&emitter, &reducer](const IrElements& so_far, const IrElements& term) {
    return emitter.EmitCall(reducer, Concatenated(so_far, term));
  };
  fold.merge_lanes = [&emitter, &reducer](const IrElements& left, const IrElements& right) {
    return MergePartialResults(emitter, reducer, left, right);
  };
  return fold;
}

IrElements EmitReducedOperands(ElementEmitter& emitter, const Instruction& op,
                               const GuardedIndex& index) {
  IrElements elements;
  for (int i = 0; i < VariadicCount(op); ++i) elements.push_back(emitter.EmitOperand(op, i, index));
  return elements;
}

// `factors` gives an element of each of the op's two operands.
IrElement EmitSumOfProducts(ElementEmitter& emitter, const Instruction& op, IntList sizes,
                            absl::FunctionRef<FoldTerm(const Coordinates&)> factors) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  const ElementType type = AccumulatorType(op.shape.type());
  Fold fold{.sizes = std::move(sizes),
            .types = {type},
            .initial = {ConstantElement(b, Literal::OfNumber(type, 0))},
            .is_sum = true,
            .lane_dimension = FoldLaneDimension(op, emitter.options())};
  fold.term = [&](const Coordinates& at) {
    FoldTerm term = factors(at);
    if (term.elements.empty()) return term;
    const IrElement lhs = Convert(b, term.elements[0], op.operand_shape(0).type(), type);
    const IrElement rhs = Convert(b, term.elements[1], op.operand_shape(1).type(), type);
    term.elements = {emitter.ops().Arithmetic(Opcode::kMultiply, type, lhs, rhs)};
    return term;
  };
  fold.combine = [&](const IrElements& sum, const IrElements& product) {
    return emitter.ops().AddEach({type}, sum, product);
  };
  return Convert(b, EmitFold(emitter, fold).front(), type, op.shape.type());
}

Coordinates DotOperandCoordinates(const DotDimensions::Side& side, absl::Span<const Affine> batch,
                                  absl::Span<const Affine> free,
                                  absl::Span<const Affine> contracting) {
  Coordinates coordinates(batch.size() + free.size() + contracting.size());
  SetCoordinates(coordinates, side.batch, batch);
  SetCoordinates(coordinates, side.free, free);
  SetCoordinates(coordinates, side.contracting, contracting);
  return coordinates;
}

// `roles` lists the dimensions of an operand: the two that `leading` is for, and the spatial ones.
Coordinates ConvolutionOperandCoordinates(IntSpan roles, absl::Span<const Affine> leading,
                                          absl::Span<const Affine> spatial) {
  Coordinates coordinates(roles.size());
  SetCoordinates(coordinates, roles.first(kFirstSpatial), leading);
  SetCoordinates(coordinates, roles.subspan(kFirstSpatial), spatial);
  return coordinates;
}

// The spatial coordinates of the kernel's element for a tap.
Coordinates KernelTap(const Window& window, Coordinates tap) {
  for (size_t d = 0; d < window.size(); ++d) {
    if (window[d].reversed != 0) tap[d] = window[d].size - 1 - tap[d];
  }
  return tap;
}

}  // namespace

IrElements MergePartialResults(ElementEmitter& emitter, const Computation& reducer, IrElements left,
                               IrElements right) {
  if (const std::optional<int> carried = CarriedIndex(reducer)) {
    llvm::IRBuilderBase& b = emitter.nest().builder();
    llvm::Value* left_index = SplatLike(b, left[*carried].value, right[*carried].value);
    llvm::Value* right_index = SplatLike(b, right[*carried].value, left_index);
    const bool is_signed = IsSigned(reducer.parameter(*carried)->shape.type());
    llvm::Value* swaps = is_signed ? b.CreateICmpSLT(right_index, left_index)
                                   : b.CreateICmpULT(right_index, left_index);
    for (size_t i = 0; i < left.size(); ++i) {
      const IrElement earlier = Select(b, swaps, right[i], left[i]);
      const IrElement later = Select(b, swaps, left[i], right[i]);
      left[i] = earlier;
      right[i] = later;
    }
  }
  return emitter.EmitCall(reducer, Concatenated(std::move(left), right));
}

IrElements EmitReduce(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index) {
  const Shape& input = op.operand_shape(0);
  const IntList reduced = ReducedDimensions(op);
  const IntList kept = OtherDimensions(input.rank(), reduced);
  Fold fold = FoldWithReducer(emitter, op);
  fold.sizes = Pick(input.dimensions(), reduced);
  fold.lane_dimension = FoldLaneDimension(op, emitter.options());
  fold.term = [&](const Coordinates& at) {
    Coordinates source(input.rank());
    SetCoordinates(source, kept, index.coordinates);
    SetCoordinates(source, reduced, at);
    return FoldTerm{.elements =
                        EmitReducedOperands(emitter, op, index.WithCoordinates(std::move(source)))};
  };
  return EmitFold(emitter, fold);
}

IrElements EmitReduceWindow(ElementEmitter& emitter, const Instruction& op,
                            const GuardedIndex& index) {
  const Window& window = op[attr::kWindow];
  Fold fold = FoldWithReducer(emitter, op);
  for (const WindowDimension& dimension : window) fold.sizes.push_back(dimension.size);
  fold.term = [&](const Coordinates& tap) {
    FoldTerm term;
    const std::optional<GuardedIndex> source =
        emitter.movement().Tap(window, op.operand_shape(0).dimensions(), index, tap, term.inside);
    if (!source) return term;
    term.elements = EmitReducedOperands(emitter, op, source->WithCoordinates(source->coordinates));
    return term;
  };
  return EmitFold(emitter, fold);
}

IrElement EmitDot(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index) {
  const DotDimensions dot(op);
  const absl::Span<const Affine> result = index.coordinates;
  const absl::Span<const Affine> batch = result.first(dot.lhs.batch.size());
  const absl::Span<const Affine> lhs_free = result.subspan(batch.size(), dot.lhs.free.size());
  const absl::Span<const Affine> rhs_free = result.last(dot.rhs.free.size());
  const auto factors = [&](const Coordinates& contracting) {
    const GuardedIndex lhs =
        index.WithCoordinates(DotOperandCoordinates(dot.lhs, batch, lhs_free, contracting));
    const GuardedIndex rhs =
        index.WithCoordinates(DotOperandCoordinates(dot.rhs, batch, rhs_free, contracting));
    return FoldTerm{.elements = {emitter.EmitOperand(op, 0, lhs), emitter.EmitOperand(op, 1, rhs)}};
  };
  const IntList sizes = Pick(op.operand_shape(0).dimensions(), dot.lhs.contracting);
  return EmitSumOfProducts(emitter, op, sizes, factors);
}

IrElement EmitConvolution(ElementEmitter& emitter, const Instruction& op,
                          const GuardedIndex& index) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const Window& window = op[attr::kWindow];
  const IntList input_sizes = Pick(op.operand_shape(0).dimensions(), roles.input);
  const IntList kernel_sizes = Pick(op.operand_shape(1).dimensions(), roles.kernel);
  const int64_t output_batches = op.shape.dimension(roles.output[0]);
  const int64_t output_features = kernel_sizes[0];
  const int64_t features_per_group = kernel_sizes[1];

  const Affine& output_batch = index.coordinates[roles.output[0]];
  const Affine& output_feature = index.coordinates[roles.output[1]];
  GuardedIndex position{.guard = index.guard};
  for (const int64_t d : IntSpan(roles.output).subspan(kFirstSpatial)) {
    position.coordinates.push_back(index.coordinates[d]);
  }

  // The output features are cut into equal groups, and each group reads its own part of the input's
  // batch or features.
  const auto group = [&](AttributeKey<int64_t> count) {
    const int64_t group_size = output_features / op.attributes.GetOr(count, 1);
    return emitter.nest().indices().Divide(output_feature, group_size);
  };
  const Affine input_batch = output_batch + group(attr::kBatchGroupCount) * output_batches;
  const Affine first_feature = group(attr::kFeatureGroupCount) * features_per_group;

  // The loops run over the taps of the window, and innermost over the features of the group.
  const IntList sizes = Concat(IntSpan(kernel_sizes).subspan(kFirstSpatial), {features_per_group});
  const auto factors = [&](const Coordinates& at) {
    const Coordinates tap(at.begin(), at.end() - 1);
    const Affine& feature = at.back();
    FoldTerm term;
    const std::optional<GuardedIndex> spatial = emitter.movement().Tap(
        window, IntSpan(input_sizes).subspan(kFirstSpatial), position, tap, term.inside);
    if (!spatial) return term;
    const GuardedIndex input = spatial->WithCoordinates(ConvolutionOperandCoordinates(
        roles.input, {input_batch, first_feature + feature}, spatial->coordinates));
    const GuardedIndex kernel = index.WithCoordinates(ConvolutionOperandCoordinates(
        roles.kernel, {output_feature, feature}, KernelTap(window, tap)));
    term.elements = {emitter.EmitOperand(op, 0, input), emitter.EmitOperand(op, 1, kernel)};
    return term;
  };
  return EmitSumOfProducts(emitter, op, sizes, factors);
}

}  // namespace hlov::codegen
