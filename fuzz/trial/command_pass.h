#pragma once

#include "hlov/compiler/compile.h"

namespace hlov {

inline constexpr const char* kCommandPassName = "pass-command";

// A pass that pipes the module's text through a shell command.
Pass CommandPass(std::string command);

// An error if the shell cannot find the command or cannot run it, which is no fault of a pass.
absl::Status CheckCommandStarts(const std::string& command);

}  // namespace hlov
