#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Merges equal instructions without effects, loops or control edges. Layouts count.
bool EliminateCommonSubexpressions(Module& module);

}  // namespace hlov
