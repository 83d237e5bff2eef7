// Compares two small modules bit for bit, in the reference interpreter.
#pragma once

#include "hlov/proofs/replay.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/proof_attempt.h"

namespace hlov {

// Runs the samples, and what the attempt suggests if it is no proof.
RunSeries CompareWholeRuns(const Module& before, const Module& after, const ProofAttempt& attempt,
                           const CheckOptions& options, Samples& samples);

// A line for a description, which names where a rewrite replaced instructions. Empty if the source
// has no place for it.
std::string FirstNewInstructionText(const Module& before, const Module& after);

}  // namespace hlov
