#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Removes the instructions that reach neither a root nor an effect, and unused computations.
bool EliminateDeadCode(Module& module);

}  // namespace hlov
