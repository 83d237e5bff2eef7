#pragma once

#include "hlov/fuzz/finding.h"
#include "hlov/fuzz/reduce/shrinks.h"

namespace hlov {

// Told the size of each smaller module that still fails.
using ReduceProgress = std::function<void(int64_t instructions)>;

// Shrinks a specimen for as long as `still_fails` says yes. It is only shown verified modules.
Specimen Reduce(Specimen specimen, absl::FunctionRef<bool(const Specimen&)> still_fails,
                const ReduceProgress& progress = nullptr);

// Keeps the culprit and the property. It is an error if the finding no longer shows them. One that
// names no culprit keeps those of its first run.
absl::StatusOr<Finding> ReduceFinding(Finding finding, TrialOptions options = {},
                                      const ReduceProgress& progress = nullptr);

// `command` is for the shell, and exits 0 while the failure is there. It runs in a new folder that
// holds the candidate as `file_name`. That path is its $1, and its last argument if it names
// neither.
absl::StatusOr<Module> ReduceAgainstCommand(Module module, const std::string& file_name,
                                            const std::string& command,
                                            const ReduceProgress& progress = nullptr);

}  // namespace hlov
