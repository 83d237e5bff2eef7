#include "hlov/core/codegen/products.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/fold_loops.h"
#include "hlov/core/kernel/product_form.h"
#include "hlov/core/kernel/vectorization.h"

namespace hlov::codegen {
namespace {

// In ConvolutionRoles, the spatial dimensions follow two others.
constexpr size_t kFirstSpatial = 2;

GuardedIndex DotOperandIndex(const Instruction& op, int operand, const GuardedIndex& result,
                             const Coordinates& term) {
  const DotDimensions dot(op);
  const DotDimensions::Side& side = operand == 0 ? dot.lhs : dot.rhs;
  const absl::Span<const Affine> at = result.coordinates;
  const size_t first_free = side.batch.size() + (operand == 0 ? 0 : dot.lhs.free.size());
  Coordinates coordinates(op.operand_shape(operand).rank());
  SetCoordinates(coordinates, side.batch, at.first(side.batch.size()));
  SetCoordinates(coordinates, side.free, at.subspan(first_free, side.free.size()));
  SetCoordinates(coordinates, side.contracting, term);
  return result.WithCoordinates(std::move(coordinates));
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

std::optional<GuardedIndex> ConvolutionOperandIndex(ElementEmitter& emitter, const Instruction& op,
                                                    int operand, const GuardedIndex& result,
                                                    const Coordinates& term, llvm::Value*& inside) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const Window& window = op[attr::kWindow];
  const Affine& output_feature = result.coordinates[roles.output[1]];
  const Coordinates tap(term.begin(), term.end() - 1);
  const Affine& feature = term.back();
  if (operand == 1) {
    return result.WithCoordinates(ConvolutionOperandCoordinates(
        roles.kernel, {output_feature, feature}, KernelTap(window, tap)));
  }

  GuardedIndex position{.guard = result.guard};
  for (const int64_t d : IntSpan(roles.output).subspan(kFirstSpatial)) {
    position.coordinates.push_back(result.coordinates[d]);
  }
  const IntList input_sizes = Pick(op.operand_shape(0).dimensions(), roles.input);
  const std::optional<GuardedIndex> spatial = emitter.movement().Tap(
      window, IntSpan(input_sizes).subspan(kFirstSpatial), position, tap, inside);
  if (!spatial) return std::nullopt;

  // The output features are cut into equal groups, and each group reads its own part of the input's
  // batch or features.
  const auto group = [&](AttributeKey<int64_t> count) {
    const int64_t group_size = op.shape.dimension(roles.output[1]) / op.attributes.GetOr(count, 1);
    return emitter.nest().indices().Divide(output_feature, group_size);
  };
  const Affine batch = result.coordinates[roles.output[0]] +
                       group(attr::kBatchGroupCount) * op.shape.dimension(roles.output[0]);
  const Affine first_feature =
      group(attr::kFeatureGroupCount) * op.operand_shape(1).dimension(roles.kernel[1]);
  return spatial->WithCoordinates(ConvolutionOperandCoordinates(
      roles.input, {batch, first_feature + feature}, spatial->coordinates));
}

// Narrows `inside` to where the factor is not on padding. None if it always is.
std::optional<IrElement> EmitFactor(ElementEmitter& emitter, const Instruction& op, int operand,
                                    const GuardedIndex& result, const Coordinates& term,
                                    llvm::Value*& inside) {
  const std::optional<GuardedIndex> index =
      op.Is(Opcode::kDot) ? DotOperandIndex(op, operand, result, term)
                          : ConvolutionOperandIndex(emitter, op, operand, result, term, inside);
  if (!index) return std::nullopt;
  return Convert(emitter.nest().builder(), emitter.EmitOperand(op, operand, *index),
                 op.operand_shape(operand).type(), AccumulatorType(op.shape.type()));
}

IrElement Zero(llvm::IRBuilderBase& b, const Instruction& op) {
  return ConstantElement(b, Literal::OfNumber(AccumulatorType(op.shape.type()), 0));
}

FoldTerm EmitTermOffPadding(ElementEmitter& emitter, const Instruction& op,
                            const GuardedIndex& index, const Coordinates& at) {
  FoldTerm term;
  const std::optional<IrElement> lhs = EmitFactor(emitter, op, 0, index, at, term.inside);
  if (!lhs) return term;
  const IrElement rhs = EmitFactor(emitter, op, 1, index, at, term.inside).value();
  const ElementType type = AccumulatorType(op.shape.type());
  term.elements = {emitter.ops().Arithmetic(Opcode::kMultiply, type, *lhs, rhs)};
  return term;
}

// The first tap that meets an element of the dilated input is (pad_low - position) mod phases.
Affine FirstTapOfPhase(IndexEmitter& indices, const WindowDimension& w, const Affine& position) {
  const int64_t phases = w.base_dilation;
  const Affine not_negative = position * (phases - 1) + (w.pad_low % phases + phases);
  return indices.DivideWithRemainder(not_negative, phases).remainder;
}

}  // namespace

IrElement EmitProductTerm(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index,
                          const Coordinates& term) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  const FoldTerm product = EmitTermOffPadding(emitter, op, index, term);
  if (product.elements.empty()) return Zero(b, op);
  return Select(b, product.inside, product.elements.front(), Zero(b, op));
}

IrElement EmitProduct(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  const ElementType type = AccumulatorType(op.shape.type());
  Fold fold{.sizes = ProductTermSizes(op),
            .types = {type},
            .initial = {Zero(b, op)},
            .is_sum = true,
            .lane_dimension = FoldLaneDimension(op, emitter.options())};
  fold.term = [&](const Coordinates& at) -> FoldTerm {
    // Lanes cannot leave a term out.
    if (fold.lane_dimension) return {.elements = {EmitProductTerm(emitter, op, index, at)}};
    return EmitTermOffPadding(emitter, op, index, at);
  };
  fold.combine = [&](const IrElements& sum, const IrElements& product) {
    return emitter.ops().AddEach({type}, sum, product);
  };
  return Convert(b, EmitFold(emitter, fold).front(), type, op.shape.type());
}

IrElement EmitTileFactor(ElementEmitter& emitter, const Instruction& op, int operand,
                         const Coordinates& result, Coordinates term) {
  LoopNest& nest = emitter.nest();
  const IrElement zero = Zero(nest.builder(), op);
  GuardedIndex index{.coordinates = result};
  llvm::Value* inside = nullptr;
  const int64_t spatial_rank = op.Is(Opcode::kDot) ? 0 : std::ssize(op[attr::kWindow]);
  for (int64_t d = 0; d < spatial_rank; ++d) {
    if (PhaseCount(op, d) == 1) continue;
    const WindowDimension& w = op[attr::kWindow][d];
    const Affine& position = result[op[attr::kDimLabels].output[kFirstSpatial + d]];
    const Affine tap = term[d] + FirstTapOfPhase(nest.indices(), w, position);
    const std::optional<Affine> in_window =
        BoundsChecker(nest, UnneededReads::kAllowed).Restrict(tap, w.size, index.guard, inside);
    if (!in_window) return zero;
    term[d] = *in_window;
  }
  const std::optional<IrElement> factor = EmitFactor(emitter, op, operand, index, term, inside);
  return factor ? Select(nest.builder(), inside, *factor, zero) : zero;
}

}  // namespace hlov::codegen
