// Picks modules from a dump.
#pragma once

#include "hlov/core/text/dump.h"

namespace hlov::cli {

// --only and --inputs. Each is empty unless given.
struct DumpSelection {
  std::string name_part;
  std::string inputs_file;
};

struct ChosenModule {
  DumpedModule dump;
  // The arrays of --inputs, if they are arguments of this module.
  std::optional<Leaves> inputs;
};

// It is an error if no module is left, or if --inputs fits none.
absl::StatusOr<std::vector<ChosenModule>> ChooseModules(const std::string& folder,
                                                        const DumpSelection& selection);

}  // namespace hlov::cli
