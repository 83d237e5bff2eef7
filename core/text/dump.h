#pragma once

#include <filesystem>

#include "hlov/core/ir/trace.h"

namespace hlov {

// Writes the module before the passes, after each pass that changed it, and at the end with its
// buffer plan, under the file names of XLA's dumps.
absl::Status WriteDump(const Trace& trace, const std::filesystem::path& directory);

}  // namespace hlov
