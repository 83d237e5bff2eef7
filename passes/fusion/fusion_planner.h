// Decides what to fuse in one computation, and edits nothing.
//
// Guarantees
//   - A costly op is evaluated no more often than it has elements, and a cheap one only as much
//     more as FusionCosts allows.
//   - The groups can be ordered: none reads a value that needs one of its own outputs.
//
// How
//   1. Inlining (inlining.h). From users to operands, each instruction is either computed inside
//      the kernels that read it, or becomes the root of a kernel that writes it to memory.
//   2. Merging. From operands to users, a kernel takes in the kernels that feed it, if it reads
//      them at its own index. Their roots become further outputs.
//
// Example
//     e    = f32[8,64] exponential(x)
//     half = f32[8,64] multiply(e, broadcast(0.5))
//     sum  = f32[8] reduce(negate(half), 0), dimensions={1}
//     ROOT   tuple(e, half, sum)
//
//   The root needs e, half and sum in memory, so each leads a kernel. The broadcast is inlined into
//   that of `half`, and the negate into that of `sum`. `half` reads e at its own index, so the two
//   merge into one loop with two outputs. `sum` reads a whole row of `half`, and stays apart.
#pragma once

#include "hlov/passes/fusion/apply_fusions.h"
#include "hlov/passes/fusion/fusion_rules.h"

namespace hlov {

std::vector<FusionGroup> PlanFusions(const FusionRules& rules);

}  // namespace hlov
