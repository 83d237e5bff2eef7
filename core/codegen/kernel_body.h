// What a kernel does in one iteration. The back end supplies the loops or threads around it.
//
// It keeps the contract that the in-place rules assume: an iteration reads all that it needs before
// it writes, and writes one element of every result.
#pragma once

#include "hlov/core/codegen/element_emitter.h"
#include "hlov/core/kernel/kernel_forms.h"

namespace hlov::codegen {

// The memory of a leaf of the kernel's operands or result.
using ArrayLookup = absl::FunctionRef<IrArray(Position)>;

class KernelBody {
 public:
  // The op must pass CheckKernel. Nothing is hoisted out of the nest's current scope.
  KernelBody(LoopNest& nest, Instruction& op, const EmitOptions& options, ArrayLookup array_of);

  const Instruction& root() const { return root_; }
  ElementEmitter& emitter() { return emitter_; }
  const std::vector<IrArray>& results() const { return results_; }

  // `at` is an index of the space, which must be the op's own. Not for a root that IsScatterLike,
  // which takes a ScatterEmitter.
  void EmitIteration(const IterationSpace& space, const Coordinates& at);
  // The same for a kernel that neither updates nor scans.
  void EmitElement(const Coordinates& at);

 private:
  void EmitSliceUpdate(const Coordinates& at);
  void EmitScan(int64_t dimension, Coordinates at);

  LoopNest& nest_;
  Instruction& root_;
  ElementEmitter emitter_;
  std::vector<IrArray> results_;
};

}  // namespace hlov::codegen
