#include "hlov/core/runtime/cuda_sim/simulated_device.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/runtime/cuda_sim/simulated_driver.h"
#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"

namespace hlov::gpu {

const Driver& SimulatedDevice::driver() const { return SimulatedDriver(); }
const Libraries& SimulatedDevice::libraries() const {
  static constexpr Libraries kLibraries = {.cublas_lt = SimulatedCublasLt,
                                           .cublas = SimulatedCublas,
                                           .cudnn = SimulatedCudnn,
                                           .cufft = SimulatedCufft,
                                           .cusolver = SimulatedCusolver};
  return kLibraries;
}

int64_t SimulatedDevice::DefaultMemoryLimit() const { return HostMemoryBytes(); }

absl::StatusOr<Handle> SimulatedDevice::LoadKernels(const Program& program) const {
  if (program.simulation.image.empty()) return Invalid("this executable has no code for gpu-sim");
  return LoadSimulatedModule(program);
}

void SimulatedDevice::BeginRun(Handle stream, const RunOptions& options) const {
  SeedThreadOrder(stream, options.order_seed);
}

SimulatedCalls& CallsToSimulatedDriver() {
  thread_local SimulatedCalls calls;
  return calls;
}

const Device* hlov_gpu_sim_device() {
  // Never destroyed, since an executable may be a static that outlives it.
  static const auto* device = new SimulatedDevice;
  return device;
}

}  // namespace hlov::gpu
