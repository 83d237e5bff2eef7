// Trials of real XLA. One fails only if XLA itself gives a wrong result or dies; its dump then says
// which pass is to blame.
#pragma once

#include "hlov/fuzz/trial/trial.h"

namespace hlov {

// For a module that can be run.
Trial DrawXlaTrial(const Module& module, Random& random);

absl::StatusOr<TrialResult> RunXlaTrial(const Trial& trial, const Module& module,
                                        const TrialOptions& options);

}  // namespace hlov
