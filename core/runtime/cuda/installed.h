// NVIDIA's own driver and libraries, from the files that this machine has.
#pragma once

#include "hlov/core/runtime/cuda/library_tables.h"

namespace hlov::gpu {

absl::StatusOr<const Driver*> InstalledDriver();
// Those that the driver can run. With no driver, those for CUDA 12.
const Libraries& InstalledLibraries();

}  // namespace hlov::gpu
