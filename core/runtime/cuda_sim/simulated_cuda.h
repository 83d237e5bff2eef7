// What the simulated driver shares with the simulated libraries, and shows to tests.
#pragma once

#include <functional>

#include "hlov/core/runtime/cuda/cuda.h"

namespace hlov::gpu {

// Gives the driver's return code. The work is done when the host waits for it, or is captured.
int EnqueueSimulated(Handle stream, std::function<absl::Status()> work);
// True if the bytes lie in one allocation of the simulated device.
bool IsOnSimulatedDevice(const void* address, size_t bytes);

const Cublas* SimulatedCublas();
const Cudnn* SimulatedCudnn();

// What this thread has asked of the simulated driver so far.
struct SimulatedCalls {
  int64_t launches = 0;
  int64_t graph_launches = 0;
  int64_t waits = 0;
};
SimulatedCalls& CallsToSimulatedDriver();

}  // namespace hlov::gpu
