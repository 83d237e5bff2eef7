// What fuzz, reduce and repro share: loading findings, and the passes that those may name.
#pragma once

#include "hlov/cli/command.h"
#include "hlov/cli/dumps.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov::cli {

void AddDumpSelection(FlagSet& set, DumpSelection& selection);
void AddPassCommand(FlagSet& set, std::string& shell_command);

// The user's own passes, and that of --pass-command if it is not empty.
std::vector<Pass> ExtraPasses(const Context& context, const std::string& pass_command);

// A folder with findings in it is no dump, whatever else it holds.
bool IsDump(const std::string& path);
// Replaces each folder that is no dump by the .hlo files in it.
absl::StatusOr<std::vector<std::string>> ListFindings(const std::vector<std::string>& paths);

absl::StatusOr<Finding> LoadFinding(const std::string& path);
absl::StatusOr<Finding> LoadFindingOrDump(const std::string& path, const DumpSelection& selection);

// An error unless each pass of the finding is hlov's or among `extra_passes`, and can run.
absl::Status CheckPassesExist(const Finding& finding, const std::vector<Pass>& extra_passes,
                              const std::string& pass_command);

}  // namespace hlov::cli
