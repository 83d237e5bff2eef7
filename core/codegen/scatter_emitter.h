// The body of a scatter or a select-and-scatter. Its iterations run over the updates and not over
// the result, so two of them may meet in one element.
#pragma once

#include "hlov/core/codegen/kernel_body.h"

namespace hlov::codegen {

// A read-modify-write: the elements at `target` become `combiner(those elements, values)`.
struct ScatterUpdate {
  absl::Span<const IrArray> arrays;
  GuardedIndex target;
  IrElements values;
  const Computation& combiner;
};

// The major dimension of a select-and-scatter, if no window reaches across it.
std::optional<int64_t> SlabDimension(const Instruction& root);

class ScatterEmitter {
 public:
  using ApplyUpdate = absl::FunctionRef<void(const ScatterUpdate&)>;

  explicit ScatterEmitter(KernelBody& body);

  // The whole op, for one thread, with the updates of each element in the interpreter's order.
  void EmitSequentially() { EmitSlab(/*dimension=*/std::nullopt, /*index=*/0); }
  // The same for one index of the SlabDimension.
  void EmitSlab(std::optional<int64_t> dimension, const Affine& index);

  // ---- The parts, for a back end that runs the updates in parallel.

  // Gives the element at this offset in a select-and-scatter's result its initial value.
  void EmitInitialValue(const Affine& offset);
  // The update for one element of ScatterUpdatesShape, unless it is out of bounds.
  void EmitUpdate(const Coordinates& at, ApplyUpdate apply);
  // An ApplyUpdate for when no other thread can touch the elements.
  void ApplyWithoutAtomics(const ScatterUpdate& update);

 private:
  // The updates of a scatter from `at` on, along the window dimensions that `order` lists.
  void EmitScatterWindow(const Coordinates& at, const LoopOrder& order, ApplyUpdate apply);
  LoopOrder OrderWithinWindow(const IndexedWindows& windows) const;
  void EmitSelectAndScatter(const Coordinates& position, ApplyUpdate apply);
  IrArray FlatResult() const;

  const Instruction& root_;
  ElementEmitter& emitter_;
  LoopNest& nest_;
  const std::vector<IrArray>& results_;
};

}  // namespace hlov::codegen
