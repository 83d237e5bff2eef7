// Checks a step whose modules are not plain, or not for one device, through their views (views.h).
//
// The local views are tried first, since their size does not depend on the number of devices. They
// settle each step that leaves the collectives alone. Any other is checked on the unrolled views.
#pragma once

#include "hlov/proofs/values/equivalence.h"

namespace hlov {

Judgement CheckThroughViews(const Module& before, const Module& after, const CheckOptions& options,
                            const StepContext& context);

}  // namespace hlov
