#include "hlov/core/codegen/fold_loops.h"

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/kernel/reducers.h"
#include "hlov/core/kernel/vectorization.h"

namespace hlov::codegen {
namespace {

// Up to here, straight-line code is no longer than a loop, and its bounds checks fold away.
constexpr int64_t kMaxUnrolledTerms = 4;
// Enough independent accumulators to hide the latency of an addition.
constexpr int kRegistersPerSum = 4;

// The lanes that the fold would like on its own dimension.
int WantedLanes(const Fold& fold, const EmitOptions& options) {
  const int registers = fold.types.size() == 1 ? kRegistersPerSum : 1;
  return LanesFor(fold.sizes[*fold.lane_dimension], options, registers);
}

IrElements EmitInOrder(LoopNest& nest, const Fold& fold) {
  llvm::IRBuilderBase& b = nest.builder();
  const Accumulators accumulators(b, fold.types, nest.scopes().lanes());
  accumulators.Set(fold.initial);
  const LoopOrder order{.dimensions = Sequence(std::ssize(fold.sizes)),
                        .unroll = Product(fold.sizes) <= kMaxUnrolledTerms};
  nest.ForEach(fold.sizes, order, [&](const Coordinates& at) {
    const FoldTerm term = fold.term(at);
    if (term.elements.empty()) return;
    const IrElements before = accumulators.Get();
    const IrElements after = fold.combine(before, term.elements);
    for (size_t i = 0; i < accumulators.size(); ++i) {
      accumulators[i].Set(Select(b, term.inside, after[i], before[i]));
    }
  });
  return accumulators.Get();
}

// `count` lanes of each element, from `first` on. One lane is a scalar.
IrElements ExtractLanes(llvm::IRBuilderBase& b, const IrElements& elements, int first, int count) {
  llvm::SmallVector<int> picked(count);
  absl::c_iota(picked, first);
  const auto extract = [&](llvm::Value* value) {
    if (!value || !IsVector(value)) return value;
    return count == 1 ? b.CreateExtractElement(value, first) : b.CreateShuffleVector(value, picked);
  };
  IrElements extracted;
  for (const IrElement& element : elements)
    extracted.push_back({.value = extract(element.value), .imaginary = extract(element.imaginary)});
  return extracted;
}

// Merges the two halves of the vectors until one lane is left.
IrElements MergeLanes(llvm::IRBuilderBase& b, const Fold& fold, IrElements partial, int lanes) {
  const Fold::Combiner& merge = fold.merge_lanes ? fold.merge_lanes : fold.combine;
  for (int half = lanes / 2; half > 0; half /= 2) {
    const IrElements low = ExtractLanes(b, partial, /*first=*/0, half);
    const IrElements high = ExtractLanes(b, partial, /*first=*/half, half);
    partial = merge(low, high);
  }
  return partial;
}

IrElements EmitAcrossLanes(ElementEmitter& emitter, const Fold& fold) {
  LoopNest& nest = emitter.nest();
  llvm::IRBuilderBase& b = nest.builder();
  const int64_t dimension = *fold.lane_dimension;
  // No wider than the dimension, so that the first vector gives every lane a term.
  const uint64_t widest = std::bit_floor<uint64_t>(fold.sizes[dimension]);
  const int lanes =
      static_cast<int>(std::min<uint64_t>(WantedLanes(fold, emitter.options()), widest));

  const Accumulators accumulators(b, fold.types, lanes);
  accumulators.Set(fold.initial);
  const ElementVariable started(b, ElementType::kPred);
  started.Set({.value = b.getFalse()});
  const IntList outer = OtherDimensions(std::ssize(fold.sizes), {dimension});
  const LoopOrder order{.dimensions = Concat(outer, {dimension}), .lanes = lanes};
  nest.ForEach(fold.sizes, order, [&](const Coordinates& at) {
    const IrElements term = fold.term(at).elements;
    const IrElements before = accumulators.Get();
    const IrElements combined = fold.combine(before, term);
    llvm::Value* has_started = started.Get().value;
    for (size_t i = 0; i < accumulators.size(); ++i) {
      const IrElement after = Select(b, has_started, combined[i], term[i]);
      accumulators[i].Set(Select(b, nest.scopes().mask(), after, before[i]));
    }
    started.Set({.value = b.getTrue()});
  });
  return fold.combine(fold.initial, MergeLanes(b, fold, accumulators.Get(), lanes));
}

IrElements EmitWidenedSum(ElementEmitter& emitter, const Fold& sum,
                          const std::vector<ElementType>& wide_types) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  Fold wide{.sizes = sum.sizes,
            .types = wide_types,
            .initial = ConvertEach(b, sum.initial, sum.types, wide_types),
            .is_sum = true,
            .lane_dimension = sum.lane_dimension};
  wide.term = [&](const Coordinates& at) {
    FoldTerm term = sum.term(at);
    term.elements = ConvertEach(b, term.elements, sum.types, wide_types);
    return term;
  };
  wide.combine = [&](const IrElements& so_far, const IrElements& term) {
    return emitter.ops().AddEach(wide_types, so_far, term);
  };
  return ConvertEach(b, EmitFold(emitter, wide), wide_types, sum.types);
}

}  // namespace

IrElements EmitFold(ElementEmitter& emitter, const Fold& fold) {
  const int64_t terms = Product(fold.sizes);
  if (terms == 0) return fold.initial;
  const bool across_lanes = fold.lane_dimension && emitter.nest().scopes().lanes() == 1;
  if (fold.is_sum) {
    const int lanes = across_lanes ? WantedLanes(fold, emitter.options()) : 1;
    std::vector<ElementType> wide_types;
    for (const ElementType type : fold.types) {
      wide_types.push_back(TypeForSum(type, terms / lanes, emitter.options()));
    }
    if (wide_types != fold.types) return EmitWidenedSum(emitter, fold, wide_types);
  }
  return across_lanes ? EmitAcrossLanes(emitter, fold) : EmitInOrder(emitter.nest(), fold);
}

}  // namespace hlov::codegen
