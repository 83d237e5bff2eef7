// Generated modules as test cases for a machine that has a GPU and no compiler.
#pragma once

#include <string>

#include "hlov/core/base/status.h"
#include "hlov/core/runtime/backend.h"

namespace hlov {

// Writes STEM.hlovx, STEM.inputs.npz and STEM.expected.npz for the module of this seed, with
// options that reach all kinds of kernel. False if it needs a host, or a right GPU could give other
// results than the interpreter.
absl::StatusOr<bool> WriteGpuCase(uint64_t seed, Backend backend, const std::string& stem);

}  // namespace hlov
