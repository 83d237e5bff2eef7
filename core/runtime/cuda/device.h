#pragma once

#include "hlov/core/runtime/backend.h"
#include "hlov/core/runtime/cuda/library_tables.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov::gpu {

// What runs a Program. The engine makes the same CUDA calls on every device.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Driver& driver() const = 0;
  virtual const Libraries& libraries() const = 0;
  // The limit in bytes on a run whose options set none.
  virtual int64_t DefaultMemoryLimit() const = 0;

  // Makes a module of the driver from the form of the kernels that this device runs. A context must
  // be current, and the program must outlive the module.
  virtual absl::StatusOr<Handle> LoadKernels(const Program& program) const = 0;
  // Called before each run, with the stream that the run will use.
  virtual void BeginRun(Handle stream, const RunOptions& options) const = 0;
};

// The device of kGpu or kGpuSim, which lives as long as the process. The error says what to install
// or to link.
absl::StatusOr<const Device*> FindDevice(Backend backend);

// For the driver and each library, its name, and what has loaded or why nothing has.
std::vector<std::pair<std::string, std::string>> DescribeLibraries(const Device& device);

// Defined by the library hlov::cuda_sim, whose CMake target has the linker keep it. It has a C name
// so that the linker's flag can spell it.
extern "C" const Device* hlov_gpu_sim_device();

}  // namespace hlov::gpu
