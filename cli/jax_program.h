// Runs a user's JAX program so that XLA dumps its compilations.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hlov/core/base/status.h"

namespace hlov::cli {

// Gives the program's exit code. If its Python finds hlov's package, the arguments of each
// compilation's first call go into the folder too. Its output goes to standard error.
absl::StatusOr<int> RunDumping(std::vector<std::string> words, const std::filesystem::path& folder);

}  // namespace hlov::cli
