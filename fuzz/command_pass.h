#pragma once

#include "hlov/passes/pipeline.h"

namespace hlov {

inline constexpr const char* kCommandPassName = "pass-command";

// A pass that pipes the module's text through a shell command.
Pass CommandPass(std::string command);

}  // namespace hlov
