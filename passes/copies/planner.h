#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/passes/copies/copy_plan.h"

namespace hlov::copies {

// The copies and control edges that would make the module safe in place. It edits nothing.
// copy_insertion.h explains how. Needs a flat call graph, no dead code, and SeparateFusedReads.
CopyPlan PlanCopies(const Module& module);

}  // namespace hlov::copies
