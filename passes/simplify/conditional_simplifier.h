#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Inlines a conditional whose selector is a constant, unless it has effects.
bool SimplifyConditionals(Module& module);

}  // namespace hlov
