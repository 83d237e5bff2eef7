#pragma once

#include "hlov/core/runtime/cuda/cuda.h"
#include "hlov/core/runtime/engine.h"

namespace hlov::gpu {

// Runs on the first device that CUDA shows.
absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const ExecutableLayout& layout,
                                                   const Program& program, const Cuda& cuda);

}  // namespace hlov::gpu
