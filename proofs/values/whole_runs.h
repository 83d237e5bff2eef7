// Compares two small modules bit for bit, in the reference interpreter.
#pragma once

#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/proof_attempt.h"

namespace hlov {

struct WholeRuns {
  std::optional<Judgement> refutation;
  int agreed = 0;
  // Why the other runs, if any, did not count.
  absl::Status obstacle;
};

// Runs the samples, and what the attempt suggests if it is no proof.
WholeRuns CompareWholeRuns(const Module& before, const Module& after, const ProofAttempt& attempt,
                           const CheckOptions& options, Samples& samples);

// A line that names where a rewrite replaced instructions, if the source has a place for it.
std::string FirstNewInstruction(const Module& before, const Module& after);

}  // namespace hlov
