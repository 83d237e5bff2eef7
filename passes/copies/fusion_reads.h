#pragma once

#include "hlov/core/ir/module.h"

namespace hlov::copies {

// Copies can only go between instructions, so a hazard inside a fusion has to be brought out first.
// This does so, by late_slices.h and fusion_targets.h. Needs a flat call graph.
bool SeparateFusedReads(Module& module);

}  // namespace hlov::copies
