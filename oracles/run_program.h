#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hlov/core/ir/status.h"

namespace hlov {

struct ProgramOutput {
  // The exit code, or 128 plus the signal that ended it.
  int code;
  std::string out;
  std::string err;
};

// Runs a program from the PATH to its end, with no shell in between. An empty folder is the current
// one.
absl::StatusOr<ProgramOutput> RunProgram(const std::vector<std::string>& words,
                                         absl::string_view input = "",
                                         const std::filesystem::path& folder = {});

}  // namespace hlov
