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

// The arguments of the module's first call, if `check -- PROGRAM` has kept them in the dump.
absl::StatusOr<std::optional<Leaves>> LoadKeptInputs(const DumpedModule& dump);

// It is an error if no module is left, or if --inputs fits none.
absl::StatusOr<std::vector<ChosenModule>> ChooseModules(const std::string& folder,
                                                        const DumpSelection& selection);

// Makes the folder, and gives its full path. XLA would mix its files with any that are there.
absl::StatusOr<std::filesystem::path> PrepareDumpFolder(const std::string& folder);

}  // namespace hlov::cli
