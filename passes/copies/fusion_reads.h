#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Prepares given fusions for copy insertion, which can only put copies between instructions:
//  - A fusion that unsafely reads the operand that it overwrites gets a second parameter for it.
//  - A small slice is taken out of a fusion if it would otherwise be read too late, after or during
//    an update of its source. Then the slice is kept, not a copy of the source.
// Needs a flat call graph.
bool SeparateFusedReads(Module& module);

}  // namespace hlov
