// cuBLAS and cuDNN on the CPU, written from the formulas in their manuals, so that the way in which
// the runtime calls them is tested.
#pragma once

#include "hlov/core/runtime/cuda/cuda.h"

namespace hlov::gpu {

const Cublas& SimulatedCublas();
const Cudnn& SimulatedCudnn();

}  // namespace hlov::gpu
