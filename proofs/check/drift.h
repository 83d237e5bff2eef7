// Follows the user's own inputs through the steps that have no proof.
//
// The modules before the first and after the last such step are run. If their results differ by
// more than noise, bisection finds each step that moved them, and that step's regions are replayed
// on the values that really reach them. A region that breaks the float policy there refutes the
// step. Otherwise the step only drifts.
#pragma once

#include "hlov/proofs/check/check.h"
#include "hlov/proofs/check/obligations.h"
#include "hlov/proofs/replay.h"

namespace hlov {

struct DriftReport {
  struct RefutedStep {
    const Obligation* step;
    Refutation refutation;
  };

  std::vector<Drift> drift;
  // The first step that the inputs refute, if any.
  std::optional<RefutedStep> refuted;
  // Why the search could not be finished.
  absl::Status obstacle;
};

// `steps` are equivalences, in order, between which the module keeps its exact meaning.
DriftReport FindDrift(const std::vector<const Obligation*>& steps, const CheckOptions& options,
                      RegionChecker& regions, Workers& workers);

}  // namespace hlov
