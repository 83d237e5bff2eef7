#pragma once

#include "hlov/core/ir/trace.h"
#include "hlov/fuzz/trial/trial.h"

namespace hlov {

// Mutates one side of steps of a right compilation, and its plan, and runs whatever is still
// proved. The verdicts are counted under the pass `mutation`, and each mutant is a stage of its
// own.
TrialResult ProbeProver(const Trace& trace, uint64_t seed, const TrialOptions& options);

}  // namespace hlov
