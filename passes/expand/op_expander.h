#pragma once

#include <functional>

#include "hlov/core/ir/module.h"

namespace hlov {

// Rewrites the ops whose row says kExpanded in simple ones, a scatter of one window at a
// constant place as a dynamic-update-slice, and large dots and convolutions of narrow floats in
// f32, which is what they sum in anyway, unless a library takes them as they are.
bool ExpandOps(Module& module, const std::function<bool(const Instruction&)>& is_library_call = {});

}  // namespace hlov
