#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/passes/copies/copy_plan.h"

namespace hlov::copies {

// Makes the edits of a plan, and decides nothing. The module must be as it was when it was planned.
void ApplyCopyPlan(const CopyPlan& plan, Module& module);

}  // namespace hlov::copies
