// What a back end needs to know of an instruction or fusion to plan its kernel.
#pragma once

#include "hlov/core/codegen/element_ops.h"
#include "hlov/core/ir/module.h"

namespace hlov::codegen {

// A fusion's root and instructions, or the op itself.
Instruction& RootOf(Instruction& op);
std::vector<Instruction*> InstructionsIn(Instruction& op);

// True if an element of the result takes a loop over elements of the operands.
bool IsFold(const Instruction& op);
// True for a scatter or select-and-scatter, whose iterations may meet in one element.
bool Scatters(const Instruction& root);
// True if a complex number occurs anywhere in the op or its callees. Those are never vectorized.
bool InvolvesComplex(const Instruction& op);

// For a reduce-window whose windows each add one element to the one before, as in a cumulative sum,
// the dimension along which they grow. Those that grow from the end count only if the order of the
// fold is free.
std::optional<int64_t> RunningDimension(const Instruction& root, const EmitOptions& options);

// Roughly how many operations on elements the kernel takes.
double WorkOf(Instruction& op);
// The elements that a kernel writes, with the layout of its results. Not for one that scatters.
Shape IterationSpace(Instruction& op);
// The same with one element along a dimension.
Shape Collapsed(const Shape& space, int64_t dimension);
// The dimensions among `wanted` that have more than one element, from major to minor in `shape`.
IntList LongDimensions(const Shape& shape, IntSpan wanted);

// Checks that a reducer, comparator or other applied computation has only ops with an element form.
absl::Status CheckApplied(const Computation& computation);
// Checks that a KernelBody can do the op.
absl::Status CheckKernel(Instruction& op);

}  // namespace hlov::codegen
