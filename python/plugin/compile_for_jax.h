#pragma once

#include "hlov/core/runtime/executable.h"
#include "hlov/python/plugin/client.h"

namespace hlov::pjrt {

// All arguments and results of the executable are row-major, as JAX takes them to be.
absl::StatusOr<Executable> CompileForJax(Module module, const Settings& settings);

}  // namespace hlov::pjrt
