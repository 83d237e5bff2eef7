#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Clones computations until IsCallGraphFlat holds.
bool FlattenCallGraph(Module& module);

}  // namespace hlov
