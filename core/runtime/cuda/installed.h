// NVIDIA's own driver and libraries, from the files that this machine has.
#pragma once

#include <vector>

#include "hlov/core/runtime/cuda/library_tables.h"

namespace hlov::gpu {

absl::StatusOr<const Driver*> InstalledDriver();
// Of a library's two files, those that a driver for this CUDA can run, the newest first.
std::vector<const char*> RunnableFiles(int cuda_version, const char* for_cuda_13,
                                       const char* for_cuda_12);
// Those that the driver can run. With no driver, those for CUDA 12.
const Libraries& InstalledLibraries();

}  // namespace hlov::gpu
