#pragma once

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

class Samples;

// Does every read see the value that the pure semantics give it, with the buffers that the in-place
// contract shares or, if there is one, with those of `plan`? The module must be verified.
Judgement CheckBuffers(const Module& module, const BufferPlan* plan = nullptr,
                       const CheckOptions& options = {});
// The same, reusing the runs of earlier checks.
Judgement CheckBuffers(const Module& module, const BufferPlan* plan, const CheckOptions& options,
                       Samples& samples);

bool HasNewUpdatingFusion(const Module& before, const Module& after);

// Before copy insertion: is there a new fusion that no copy could make safe, because it reads its
// target elsewhere through the target's own parameter? The witness holds that fusion's operands.
Judgement CheckFusionsInPlace(const Module& before, const Module& after,
                              const CheckOptions& options);

}  // namespace hlov
