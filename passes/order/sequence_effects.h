#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Chains the effects of each computation in their listed order with control edges, so that later
// passes need only keep edges for a run to have the interpreter's order of effects.
bool SequenceEffects(Module& module);

}  // namespace hlov
