// One kernel while it is being written, as LLVM IR with NVIDIA's intrinsics. ptx.cc and
// simulation.cc both start from that IR.
#pragma once

#include <utility>

#include "hlov/core/codegen/kernel_body.h"
#include "hlov/core/runtime/cuda/program.h"

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace hlov::gpu {

using codegen::Affine;
using codegen::Coordinates;
using codegen::GuardedIndex;
using codegen::IrArray;
using codegen::IrElement;
using codegen::IrElements;
using codegen::QuotientAndRemainder;

class ProgramWriter;

class KernelWriter {
 public:
  KernelWriter(ProgramWriter& program, Kernel& kernel, llvm::IRBuilderBase& builder);

  codegen::LoopNest& nest() { return nest_; }
  codegen::IndexEmitter& indices() { return nest_.indices(); }
  llvm::IRBuilderBase& builder() const { return nest_.builder(); }
  // Nothing of it is hoisted out of the current scope, so a thread that skips that reads nothing.
  codegen::KernelBody NewBody(Instruction& op);

  // The number of the thread in its block, and of the block in the grid.
  const Affine& thread() const { return thread_; }
  const Affine& block() const { return block_; }
  // One of Step::numbers.
  llvm::Value* LaunchNumber(int which) const;

  IrArray GlobalArray(Region region, const Shape& shape);
  IrArray GlobalArray(Position position);
  // From now on GlobalArray gives this for a value inside a staged fusion, and for its views. False
  // if it had an address already, which then stays.
  bool Bind(Position position, llvm::Value* address) {
    return bound_.emplace(position, address).second;
  }
  IrArray NewSharedArray(const Shape& shape);
  // Gives how many were in use before.
  int ReserveSharedBytes(int bytes) {
    return std::exchange(kernel_.shared_bytes, kernel_.shared_bytes + bytes);
  }

  IrElement Load(const IrArray& array, Coordinates at);
  void Store(const IrArray& array, Coordinates at, const IrElement& element);

  // An integer of any width that is known to be in [0, size).
  Affine AsCoordinate(llvm::Value* number, int64_t size);

  // All threads of the block must reach it.
  void Barrier() const;
  // The same for all `blocks` of a cooperative grid. The counter is a u32 that starts at zero.
  void GridBarrier(Region counter, llvm::Value* blocks);
  // The element of the thread `distance` further on in the warp. All of the warp must take part.
  IrElement ShuffleDown(const IrElement& element, ElementType type, int distance) const;

  // Emits code for the threads in which `value` is below `limit`, and passes it on with that bound.
  void IfBelow(const Affine& value, int64_t limit, absl::FunctionRef<void(const Affine&)> emit);
  // Shares the numbers below `count` among the block's threads, neighbours to neighbours.
  void ForShare(int64_t count, absl::FunctionRef<void(const Affine&)> emit);
  void IfZero(const Affine& value, absl::FunctionRef<void()> emit);

 private:
  llvm::Function& function() const;
  // The start of the arena, or of the allocation that the caller gives.
  llvm::Value* BaseOf(Region region);
  llvm::Value* AddressOf(Region region);
  // Puts the instruction in the entry block, as the start of the region.
  llvm::Value* AddBuffer(llvm::Instruction* address, Region region) const;

  ProgramWriter& program_;
  Kernel& kernel_;
  codegen::LoopNest nest_;
  Affine thread_;
  Affine block_;
  std::map<Region, llvm::Value*> global_buffers_;
  absl::flat_hash_map<Position, llvm::Value*> bound_;
};

}  // namespace hlov::gpu
