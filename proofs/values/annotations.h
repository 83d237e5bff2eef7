// Checks what `backend_config`s claim: the trip counts and induction variables of loops.
// terms/trip_counts.h has the proof. Without one, the loops are run and their trips counted.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// True if the module claims anything, whether or not hlov can check it.
bool HasAnnotations(const Module& module);

// Is all that it claims true, for every input? The module must be verified.
Judgement CheckAnnotations(const Module& module, const CheckOptions& options = {});

}  // namespace hlov
