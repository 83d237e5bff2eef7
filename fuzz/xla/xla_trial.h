// Trials of real XLA. XLA compiles the module with a dump, and runs it on several inputs. The trial
// fails only if XLA itself gives a wrong result or dies. The dump is checked in any case: it says
// which pass is to blame, and a refuted step gives one more input to try.
#pragma once

#include "hlov/fuzz/trial/trial.h"

namespace hlov {

// For a module that can be run.
Trial DrawXlaTrial(const Module& module, FuzzTarget target, Random& random);

// An error if the target needs a jaxlib that is not there.
absl::Status CheckXlaStarts(FuzzTarget target);

absl::StatusOr<TrialResult> RunXlaTrial(const Trial& trial, const Module& module,
                                        const TrialOptions& options);

}  // namespace hlov
