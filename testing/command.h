#pragma once

#include <string>
#include <vector>

#include "hlov/testing/modules.h"

namespace hlov {

struct CommandResult {
  int code;
  std::string out;
  std::string err;
};

// Runs a program in the folder, with no shell in between.
CommandResult RunCommand(const ScratchFolder& folder, const std::vector<std::string>& words,
                         absl::string_view input = "");

}  // namespace hlov
