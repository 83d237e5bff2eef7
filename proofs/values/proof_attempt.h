// Tries to prove two modules equal, with the term and element tiers.
#pragma once

#include "hlov/proofs/values/terms/elements.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct ProofAttempt {
  // The obligation that could not be met. None for a proof.
  std::optional<std::string> failure;
  std::vector<InputHint> hints;
  bool may_have_lost_order = false;
};

// Without a solver, in time linear in the number of instructions.
ProofAttempt CompareTerms(const Module& before, const Module& after, const CheckOptions& options);

// Asks the solver about each pair of terms that look alike, and unrolls short loops.
ProofAttempt CompareBySweeping(const Module& before, const Module& after,
                               const CheckOptions& options, Nans nans_in_results);

}  // namespace hlov
