// Fuzzes the prover. It is given a right compilation with one thing broken, and each verdict is
// held against something that knows better: a run, or what the mutation is known to do.
//
//   mutated                   a proof is false if               a refutation is false if
//   a value in a step         a run differs                     the witness shows no difference
//   a textbook rewrite        a run differs, in f64 for reals
//   a trip count              a run takes other trips           the witness takes those trips
//   sharing, an alias, slices a run in memory has a bad read
//   an allocation             the edit is a harmful one         the edit is a harmless one
//   the module's header       always
//   a file of the dump        an end of the dump is gone        always
#pragma once

#include "hlov/core/ir/trace.h"
#include "hlov/fuzz/trial/trial.h"

namespace hlov {

// The verdicts are counted under the pass `mutation`. Each mutant is a stage of its own, with its
// own limit on time.
TrialResult ProbeProver(const Trace& trace, uint64_t seed, const TrialOptions& options);

}  // namespace hlov
