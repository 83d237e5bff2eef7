#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Applies the rules of algebraic_rules.h, which hold exactly. It drops copies, so it belongs before
// layout assignment.
bool SimplifyAlgebra(Module& module);

}  // namespace hlov
