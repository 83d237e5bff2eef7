#pragma once

#include "hlov/core/runtime/cuda/device.h"
#include "hlov/core/runtime/engine.h"

namespace hlov::gpu {

// All three must outlive the engine.
absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const ExecutableLayout& layout,
                                                   const Program& program, const Device& device);

}  // namespace hlov::gpu
