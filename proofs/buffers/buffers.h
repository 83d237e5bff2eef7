// Decides whether a module is safe in its buffers:
//
//   1. oracles/memory/sharing.h gives each value its bytes, by the in-place contract or by a plan.
//   2. hazards.h proves that no write comes between a definition and a read, and overlap.h that no
//      instruction spoils its own operands.
//   3. Where they cannot, hazard_replay.h looks for a run that shows the fault.
#pragma once

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

class Samples;

// Does every read see the value that the pure semantics give it, with the buffers that the in-place
// contract shares or, if there is one, with those of `plan`? The module must be verified.
Judgement CheckBuffers(const Module& module, const BufferPlan* plan = nullptr,
                       const CheckOptions& options = {});
// The same, reusing the runs of earlier checks. A message calls the arguments `inputs_noun`.
Judgement CheckBuffers(const Module& module, const BufferPlan* plan, const CheckOptions& options,
                       Samples& samples, absl::string_view inputs_noun = "inputs");

}  // namespace hlov
