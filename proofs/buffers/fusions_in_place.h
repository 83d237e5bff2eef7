// Fusion runs before copy insertion, when the module as a whole need not be safe in place. But a
// fusion that updates an operand in place, and also reads it elsewhere through the same parameter,
// is wrong whatever copies are added around it. This puts the blame on the step that formed it.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// True if the step formed or grew a fusion that updates an operand in place.
bool HasNewUpdatingFusion(const Module& before, const Module& after);

// Is each such fusion safe once every operand has a buffer of its own? A witness holds the operands
// of the fusion, not the arguments of the module.
Judgement CheckFusionsInPlace(const Module& before, const Module& after,
                              const CheckOptions& options);

}  // namespace hlov
