#pragma once

#include "hlov/fuzz/reduce/shrinks.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {

// Shown each smaller finding that still fails, so that a reduction which is stopped loses nothing.
using ReduceProgress = std::function<void(const Finding&)>;

// Shrinks a specimen for as long as `still_fails` says yes. It is only shown verified modules.
Specimen Reduce(Specimen specimen, absl::FunctionRef<bool(const Specimen&)> still_fails);

// Keeps the signature of the failure. It is an error if the finding no longer shows them. One that
// names no culprit keeps those of its first run.
absl::StatusOr<Finding> ReduceFinding(Finding finding, TrialOptions options = {},
                                      const ReduceProgress& progress = nullptr);

// `command` is for the shell, and exits 0 while the failure is there. It runs in a new folder that
// holds the candidate as `file_name`. That path is its $1, and its last argument if it names
// neither. It is killed after ten times as long as it first took. `progress` gets only the module.
absl::StatusOr<Module> ReduceAgainstCommand(Module module, const std::string& file_name,
                                            const std::string& command,
                                            const ReduceProgress& progress = nullptr);

}  // namespace hlov
