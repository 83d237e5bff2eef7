// Makes fewer launches of the same kernels, in two ways.
//
// Side by side: kernels that touch no memory that another of them writes share one grid, and each
// takes a range of its blocks. An optimizer's updates of 30 arrays are then one launch.
//
// In turn: kernels of a few blocks run one after another in a single block, with a barrier between
// them, and so do the loops and branches around them. For example,
//
//   repeat 1000 { launch a (1 block); launch b (2 blocks) }
//
// becomes one launch of
//
//   for 1000 trips { a(block 0); barrier; b(block 0); b(block 1); barrier }
//
// A loop of larger kernels does the same in a cooperative grid, whose blocks share out each
// kernel's blocks and then wait for each other.
//
// Both go by the memory that the finished code touches, so they keep whatever the plan has proved.
#pragma once

#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {

// `work` has codegen::EstimateWork for each kernel.
absl::Status MergeLaunches(ProgramWriter& program, absl::Span<const double> work);

}  // namespace hlov::gpu
