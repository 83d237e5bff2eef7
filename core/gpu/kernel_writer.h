// Writes kernels as LLVM IR with NVIDIA's intrinsics. ptx.cc and simulation.cc both start from
// this.
#pragma once

#include "hlov/core/codegen/kernel_body.h"
#include "hlov/core/codegen/options.h"
#include "hlov/core/codegen/slice_map.h"
#include "hlov/core/runtime/cuda/program.h"

namespace llvm {
class Instruction;
class Module;
}  // namespace llvm

namespace hlov::gpu {

using codegen::Affine;
using codegen::Coordinates;
using codegen::IrArray;
using codegen::IrElement;
using codegen::IrElements;

inline constexpr int kBlockThreads = 256;

// Every address in a kernel is derived from an instruction that has this metadata, which holds the
// offset and the size of the buffer. For shared memory the offset is negative.
inline constexpr const char* kBufferMetadata = "hlov.buffer";
// The instruction with that metadata, or null for the address of a local variable or a constant.
llvm::Instruction* BufferBehind(llvm::Value* address);
Region RegionOfBuffer(const llvm::Instruction& buffer);

class ProgramWriter;

// One kernel while it is being written.
class KernelWriter {
 public:
  KernelWriter(ProgramWriter& program, Kernel& kernel, llvm::IRBuilderBase& builder);

  codegen::LoopNest& nest() { return nest_; }
  llvm::IRBuilderBase& builder() const { return nest_.builder(); }
  codegen::ElementOps ops();
  // Made for the current scope, so that a thread which skips that reads nothing.
  codegen::KernelBody Body(Instruction& op);

  const Affine& thread() const { return thread_; }
  const Affine& block() const { return block_; }
  // One of the two numbers of the launch.
  llvm::Value* number(int which) const;

  IrArray Array(Region region, const Shape& shape);
  IrArray Array(Position position);
  IrArray Shared(const Shape& shape);

  void Barrier() const;
  // The element of the thread `distance` further on in the warp. All of the warp must take part.
  IrElement ShuffleDown(const IrElement& element, ElementType type, int distance);

  // Emits code for the threads in which `value` is below `limit`, and passes it on with that bound.
  void IfBelow(const Affine& value, int64_t limit, absl::FunctionRef<void(const Affine&)> emit);
  // The quotient and the remainder.
  std::pair<Affine, Affine> Split(const Affine& value, int64_t divisor);

 private:
  llvm::Value* Buffer(llvm::Instruction* address, Region region);

  ProgramWriter& program_;
  Kernel& kernel_;
  codegen::LoopNest nest_;
  Affine thread_;
  Affine block_;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, llvm::Value*> buffers_;
};

// The program while it is being written.
class ProgramWriter {
 public:
  ProgramWriter(const codegen::SliceMap& slice_map, const BufferPlan& plan,
                const CodeOptions& options, llvm::Module& code);

  const CodeOptions& options() const { return options_; }
  codegen::EmitOptions emit_options() const {
    return {options_.strict_float, /*vector_lanes=*/1, /*inline_complex=*/true};
  }
  Program& program() { return program_; }

  Region RegionOf(Position position) const;
  // Memory outside the plan, which is the current instruction's until ReleaseScratch.
  Region Scratch(int64_t bytes);
  void ReleaseScratch() { scratch_end_ = scratch_start_; }

  // Both give the step that launches the new kernel.
  Step AddKernel(const Instruction& op, int64_t blocks, int threads,
                 absl::FunctionRef<void(KernelWriter&)> emit);
  // One thread for each number below `count`, which must not be zero.
  Step AddThreads(const Instruction& op, int64_t count,
                  absl::FunctionRef<void(KernelWriter&, const Affine&)> emit);

 private:
  const codegen::SliceMap& slice_map_;
  const CodeOptions& options_;
  llvm::Module& code_;
  Program program_;
  int64_t scratch_start_ = 0;
  int64_t scratch_end_ = 0;
};

}  // namespace hlov::gpu
