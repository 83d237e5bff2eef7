// Picks modules from a dump, as --only and --inputs ask.
#pragma once

#include "hlov/cli/commands.h"
#include "hlov/core/text/dump.h"

namespace hlov::cli {

struct ChosenModule {
  DumpedModule dump;
  // The arrays of --inputs, if they are arguments of this module.
  std::optional<Leaves> inputs;
};

// It is an error if no module is left, or if --inputs fits none.
absl::StatusOr<std::vector<ChosenModule>> ChooseModules(const std::string& folder,
                                                        const Flags& flags);

}  // namespace hlov::cli
