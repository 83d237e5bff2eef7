// Finished kernels as parts of a larger one: what each touches, and how its code moves there.
#pragma once

#include <set>

#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {

// Of global memory.
struct Footprint {
  void Add(const Footprint& other);
  // True if either writes what the other touches, so that their order matters.
  bool ConflictsWith(const Footprint& other) const;

  std::set<Region> reads;
  std::set<Region> writes;
};

// By kernel.
absl::StatusOr<std::vector<Footprint>> FootprintsOf(const Program& program, llvm::Module& code);

// True if it has a barrier or a shuffle, which no thread of its block may go around.
bool Synchronizes(const llvm::Function& kernel);

// Runs one block of `launch` at the current point of `whole`, with `block` as its number. This uses
// up the launched kernel's code. If that synchronizes, it must have as many threads as `whole`.
void EmitAsPart(ProgramWriter& program, const Step& launch, const Affine& block,
                KernelWriter& whole);

// Drops the kernels that no step launches.
void RemoveUnusedKernels(Program& program);

}  // namespace hlov::gpu
