// What one run costs, as counts that need no GPU. A loop counts as often as its `known_trip_count`
// says, and otherwise once. A conditional counts as its dearest branch.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov::gpu {

// Kernels, library calls, copies and fills.
double LaunchesInRun(const Steps& steps);

// The most steps that one thread takes in any kernel, where a step is a trip of an innermost loop.
// It is for kernels that have not been merged, since a loop of the module is no work that could be
// parallel. Kernels that only stand in for a library are left out.
double MostStepsOfThread(const Steps& steps, absl::Span<const double> by_kernel);

// The bytes of each scheduled instruction's operands and results, once each. A slice, a gather and
// an update in place count only the part that they touch. Scratch memory and further passes, such
// as a sort's, are not counted.
double TrafficBytes(const Computation& computation);

// For a module that another compiler has scheduled: one for each instruction that needs code.
double KernelsInRun(const Computation& computation);

}  // namespace hlov::gpu
