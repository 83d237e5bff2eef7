#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Evaluates instructions whose operands are constants, unless the result is large.
bool FoldConstants(Module& module);

}  // namespace hlov
