// Tries to prove two whole modules equivalent, by one symbolic run (terms/symbolic_run.h).
#pragma once

#include "hlov/proofs/values/terms/elements.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct ProofAttempt {
  ProofStatus status;
  // Where a failed attempt suggests looking for a fault.
  std::vector<InputHint> hints;
  bool may_have_lost_order = false;
};

// Without a solver, in time linear in the number of instructions.
ProofAttempt ProveByHashConsing(const Module& before, const Module& after,
                                const CheckOptions& options);

// Asks the solver about each pair of terms that look alike.
ProofAttempt ProveBySweeping(const Module& before, const Module& after, const CheckOptions& options,
                             NanEquality nans_in_outputs);

// Asks it only about outputs and the slots of loops, which is enough for a few ops. If that fails,
// it tries again with short loops unrolled, and with the trips of the others counted.
ProofAttempt ProveOnDemand(const Module& before, const Module& after, const CheckOptions& options,
                           NanEquality nans_in_outputs, FloatModel floats);

}  // namespace hlov
