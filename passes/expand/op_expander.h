#pragma once

#include <functional>

#include "hlov/core/ir/module.h"

namespace hlov {

// Rewrites in simple ops each op whose row says Lowering::kExpanded, since no back end has code for
// those. Also rewrites some that do have code, for speed or accuracy: see expansions.h. An op for
// which `is_library_call` holds stays as it is.
bool ExpandOps(Module& module, const std::function<bool(const Instruction&)>& is_library_call = {});

}  // namespace hlov
