// What a back end needs to know of an instruction or fusion to plan its kernel.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/kernel/emit_options.h"

namespace hlov::codegen {

// A fusion's root and instructions, or the op itself.
Instruction& RootOf(Instruction& op);
std::vector<Instruction*> InstructionsIn(Instruction& op);

// True if an element of the result takes a loop over elements of the operands.
bool IsFold(const Instruction& op);
// True if the op is a fold, or a fusion with one in it.
bool ContainsFold(Instruction& op);
// True if a complex number occurs anywhere in the op or its callees.
bool InvolvesComplex(const Instruction& op);

// True for a scatter or select-and-scatter, whose iterations may meet in one element.
bool IsScatterLike(const Instruction& root);
// What such an op iterates over: a scatter's updates, or a select-and-scatter's source.
const Shape& ScatterUpdatesShape(const Instruction& root);

// The iterations of a kernel that does not scatter. They are independent of each other.
struct IterationSpace {
  // It has the layout of the results, and their dimensions or those of the window that is updated.
  Shape shape;
  // Set for a scan: a reduce-window in which each window is the one before and one more element, as
  // in a cumulative sum. One iteration does all of this dimension, so `shape` has size 1 there.
  std::optional<int64_t> scan_dimension;
};
IterationSpace IterationSpaceOf(Instruction& op, const EmitOptions& options);

// A value in a kernel that is best read along another dimension than the kernel writes.
struct TurnedArray {
  Instruction* op;
  // The dimension of the result along which its elements are neighbours in memory.
  int64_t read_dimension;
};
// Looks from the root through elementwise ops, which keep the index, for a copy or a transpose.
std::optional<TurnedArray> FindTurnedArray(Instruction& op, const Shape& space);

// Roughly how many plain operations on elements the kernel takes.
double EstimateWork(Instruction& op);

// The dimension that runs fastest in memory, among those with more than one element.
std::optional<int64_t> MinorDimension(const Shape& shape);
// The dimensions among `wanted` whose size is not 1, from major to minor in `shape`.
IntList NonUnitDimensions(const Shape& shape, IntSpan wanted);

}  // namespace hlov::codegen
