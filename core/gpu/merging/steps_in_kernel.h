// Launches, and the loops and branches around them, as the code of one kernel. A barrier takes the
// place of the end of each launch.
#pragma once

#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {

class StepsInKernel {
 public:
  // With a counter for its barriers, the kernel is a cooperative grid, and its first launch number
  // is how many blocks it has been given. Without, it is one block.
  StepsInKernel(ProgramWriter& program, KernelWriter& kernel, std::optional<Region> grid_counter)
      : program_(program), kernel_(kernel), grid_counter_(grid_counter) {}

  // This uses up the code of the launched kernels.
  void Emit(absl::Span<const Step> steps);
  // Runs up to so many trips of a kWhile, and leaves its last condition in `flag`.
  void EmitTrips(const Step& loop, int64_t trips, Region flag);

 private:
  void Barrier();
  llvm::Value* LoadSelector(Region region);
  void EmitBranch(const Step& branch);
  void EmitLaunch(const Step& launch);
  bool NeedsOneBlock(const Step& step) const;

  ProgramWriter& program_;
  KernelWriter& kernel_;
  const std::optional<Region> grid_counter_;
};

}  // namespace hlov::gpu
