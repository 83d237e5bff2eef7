// A GPU program while it is being written: the layout of its arena, and its list of kernels.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/codegen/slice_map.h"
#include "hlov/core/gpu/kernel_writer.h"

namespace llvm {
class Module;
}

namespace hlov::gpu {

// Small enough that a multiprocessor holds several blocks, even of a kernel with many registers.
inline constexpr int kBlockThreads = 256;

// CUDA's limit on a block's arrays of fixed size.
inline constexpr int64_t kMaxSharedBytes = 48 << 10;
// What cuBLAS and cuDNN want for their fastest kernels.
inline constexpr int64_t kArenaAlignment = 256;

class ProgramWriter {
 public:
  ProgramWriter(const codegen::SliceMap& slices, const CodeOptions& options, llvm::Module& code);

  const CodeOptions& options() const { return options_; }
  // Threads take the place of lanes.
  codegen::EmitOptions emit_options() const {
    return {.strict_float = options_.strict_float, .vector_lanes = 1, .inline_complex = true};
  }
  Program& program() { return program_; }
  llvm::Module& code() { return code_; }
  // By kernel, LoopNest::trips of one thread.
  const std::vector<double>& thread_steps() const { return thread_steps_; }

  // Empty for a leaf without bytes.
  Region RegionOf(Position position) const;
  // Memory outside the plan, which is the current instruction's until ReleaseScratch.
  Region AllocateScratch(int64_t bytes);
  void ReleaseScratch() { arena_top_ = scratch_start_; }

  // These give the step that launches the new kernel.
  Step AddKernel(absl::string_view name, int64_t blocks, int threads,
                 absl::FunctionRef<void(KernelWriter&)> emit);
  // One thread for each number below `count`, which must not be zero.
  Step AddThreads(const Instruction& op, int64_t count,
                  absl::FunctionRef<void(KernelWriter&, const Affine&)> emit);
  // One thread for each index of the shape, in the order of its layout.
  Step AddThreadPerElement(const Instruction& op, const Shape& shape,
                           absl::FunctionRef<void(KernelWriter&, const Coordinates&)> emit);
  // The step has the regions that the library only reads, and then the others.
  Step AddLibraryCall(const CallSpec& spec, absl::Span<const Region> reads,
                      absl::Span<const Region> writes);

 private:
  const codegen::SliceMap& slices_;
  const CodeOptions& options_;
  llvm::Module& code_;
  Program program_;
  std::vector<double> thread_steps_;
  // The plan's allocations end here.
  int64_t scratch_start_ = 0;
  int64_t arena_top_ = 0;
};

}  // namespace hlov::gpu
