#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "hlov/core/base/status.h"

namespace hlov {

struct ProgramOutput {
  // The exit code, or 128 plus the signal that ended it.
  int code;
  std::string out;
  std::string err;
};

// What a shell exits with if it cannot find a program, or cannot run what it found.
inline constexpr int kProgramNotFound = 127;
inline constexpr int kProgramNotRunnable = 126;

// Runs a program from the PATH to its end, with no shell in between. An empty folder is the current
// one.
//
// The program and all that it has started are killed when it ends, when this process dies, after
// `time_limit` unless that is zero, and when it has written 256 MiB.
absl::StatusOr<ProgramOutput> RunProgram(const std::vector<std::string>& words,
                                         absl::string_view input = "",
                                         const std::filesystem::path& folder = {},
                                         std::chrono::milliseconds time_limit = {});

}  // namespace hlov
