// gpu-sim: a device that runs a Program on the CPU, and stops at races, stray accesses and calls
// that CUDA forbids. Linking hlov::cuda_sim makes it the device of Backend::kGpuSim.
#pragma once

#include "hlov/core/runtime/cuda/device.h"

namespace hlov::gpu {

class SimulatedDevice : public Device {
 public:
  const Driver& driver() const override;
  const Libraries& libraries() const override;
  int64_t DefaultMemoryLimit() const override;
  absl::StatusOr<Handle> LoadKernels(const Program& program) const override;
  void BeginRun(Handle stream, const RunOptions& options) const override;
};

// What this thread has asked of the simulated driver so far.
struct SimulatedCalls {
  int64_t launches = 0;
  int64_t graph_launches = 0;
  int64_t copies = 0;
  int64_t waits = 0;
};
SimulatedCalls& CallsToSimulatedDriver();

}  // namespace hlov::gpu
