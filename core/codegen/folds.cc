#include "hlov/core/codegen/folds.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/fold_loops.h"
#include "hlov/core/kernel/reducers.h"
#include "hlov/core/kernel/vectorization.h"

namespace hlov::codegen {
namespace {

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

}  // namespace hlov::codegen
