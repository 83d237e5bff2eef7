// Folds with a team of threads for each element of the result.
//
// Each member of a team folds every nth input, and the team merges its members' results with warp
// shuffles and shared memory. Where that leaves the GPU idle, several teams share an element, and a
// second kernel folds what they found. The initial value is used once, at the very end, so it need
// not be an identity.
//
// For example, summing the rows of an f32[10,512] takes one kernel, with teams of 128 members and
// two teams to a block. Member m adds inputs m, m + 128, m + 256 and m + 384. Five shuffles leave
// the sum of each of the team's four warps in its first thread, which puts it in shared memory.
// After a barrier, member 0 adds those four and the initial value, and stores the result.
#pragma once

#include <functional>

#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {

// One kernel of a reduction.
struct Teamwork {
  using Load = std::function<IrElements(KernelWriter&, const Affine& output, const Affine& input)>;
  using Store = std::function<void(KernelWriter&, const Affine& output, const Affine& share,
                                   const IrElements& results)>;

  int64_t teams() const { return outputs * shares; }

  // The inputs of one output are adjacent in memory, so a team's members are adjacent threads.
  // Otherwise the outputs are, and a warp has one member each of adjacent teams. Either way a
  // warp's loads coalesce.
  bool along_rows = false;
  int64_t outputs = 0;
  // For each output.
  int64_t inputs = 0;
  // Teams for each output. Every member must have an input, so members * shares <= inputs.
  int64_t shares = 1;
  // Threads in a team. A power of two.
  int64_t members = 1;
  Load load;
  Store store;
};

// Chooses the members and shares. None if a thread for each result does as well.
std::optional<Steps> EmitInTeams(ProgramWriter& program, Instruction& op, Teamwork work);

// Does the block's own tile of `whole`. False, with nothing emitted, if teams would not pay.
bool EmitTileInTeams(KernelWriter& kernel, Instruction& op, const Teamwork& whole, int64_t tiles);

}  // namespace hlov::gpu
