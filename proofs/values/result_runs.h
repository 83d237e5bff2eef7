// Tests a step by the results of whole runs alone, where no region can be cut out or evaluated
// lazily: the modules have dynamic sizes, or share nothing, as around the partitioner.
#pragma once

#include "hlov/proofs/verdict.h"

namespace hlov {

// False if nothing in the module can round.
bool CanRound(const Module& module);

// The interpreter runs modules that fit its limit, and only it can refute. Larger ones go to the
// runner, whose results must agree within their noise.
Judgement TestResultsOfRuns(const Module& before, const Module& after, const CheckOptions& options,
                            absl::string_view why_no_proof);

}  // namespace hlov
