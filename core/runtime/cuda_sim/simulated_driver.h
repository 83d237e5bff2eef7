// CUDA's driver, on the CPU. It is as strict as the real one may be: work waits in its stream until
// the host asks for it, new memory holds rubbish, and a call that CUDA forbids is an error.
#pragma once

#include <functional>

#include "hlov/core/runtime/cuda/cuda.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov::gpu {

const Driver& SimulatedDriver();

// In place of the driver's load_module, which takes PTX.
absl::StatusOr<Handle> LoadSimulatedModule(const Program& program);
// Decides the order of blocks and threads in the stream's kernels from now on.
void SeedThreadOrder(Handle stream, uint64_t seed);

// Gives the driver's return code. The work is done when the host waits for it, or is captured.
int EnqueueSimulated(Handle stream, std::function<absl::Status()> work);
// True if the bytes lie in one allocation of the simulated device.
bool IsOnSimulatedDevice(const void* address, size_t bytes);

}  // namespace hlov::gpu
