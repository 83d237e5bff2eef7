// What a kernel does for one element. The back end supplies the loops or threads around it.
//
// It keeps the contract that the in-place rules assume: an iteration reads all that it needs before
// it writes, and writes one element of every result.
#pragma once

#include "hlov/core/codegen/element_emitter.h"
#include "hlov/core/codegen/kernel_forms.h"

namespace hlov::codegen {

using ArrayOf = absl::FunctionRef<IrArray(Position)>;

class KernelBody {
 public:
  // Puts `values` together with the elements at `target` in the arrays, through `combiner`.
  using Combine =
      absl::FunctionRef<void(absl::Span<const IrArray> arrays, const GuardedIndex& target,
                             const IrElements& values, const Computation& combiner)>;

  // The op must pass CheckKernel. Nothing is emitted outside the nest's current scope.
  KernelBody(LoopNest& nest, Instruction& op, const EmitOptions& options, ArrayOf array_of);

  ElementEmitter& emitter() { return emitter_; }
  const std::vector<IrArray>& results() const { return results_; }

  // `at` is in the IterationSpace.
  void Iteration(const Coordinates& at);

  // All the elements along the RunningDimension, whose coordinate in `at` does not matter.
  void RunAlong(int64_t dimension, Coordinates at);

  // All of a scatter or select-and-scatter, in the interpreter's order.
  void ScatterInOrder();
  // One element of a scatter's updates, or of a select-and-scatter's source.
  void ScatterOne(const Coordinates& at, Combine combine);
  // Gives one element of a select-and-scatter's result its initial value.
  void Clear(const Affine& offset);
  // A Combine for when no other thread can touch the elements.
  void CombineAlone(absl::Span<const IrArray> arrays, const GuardedIndex& target,
                    const IrElements& values, const Computation& combiner);

 private:
  void ScatterWindow(const Coordinates& which, const LoopOrder& within, Combine combine);
  void SelectAndScatter(const Coordinates& position, Combine combine);
  IrArray FlatResult() const;

  LoopNest& nest_;
  Instruction& root_;
  EmitOptions options_;
  ElementEmitter emitter_;
  std::vector<IrArray> results_;
};

}  // namespace hlov::codegen
