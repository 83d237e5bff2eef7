#pragma once

#include "hlov/fuzz/trial/trial.h"
#include "hlov/proofs/check/check.h"

namespace hlov {

// The steps with their verdicts, the guilty pass's diff and graph, and the buffers. `trace` may be
// null.
std::string CheckSection(const std::string& title, const Trace* trace, const CheckReport& report);

// The same for a trial that a worker has run. Unless it crashed or hung there, it is run again
// here.
std::string ReplaySection(const std::string& title, const Trial& trial, const TrialResult& result,
                          const std::vector<Pass>& own_passes);

}  // namespace hlov
