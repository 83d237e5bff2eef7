#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Removes get-tuple-element of a tuple, and tuples that put another back together.
bool SimplifyTuples(Module& module);

}  // namespace hlov
