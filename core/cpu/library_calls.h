// Which ops run in the runtime's routines instead of generated loops, and the layouts that the back
// end needs.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::cpu {

// True for a topk that the runtime does without sorting.
bool UsesLibrary(const Instruction& op);

// None for an op that is generated code.
std::optional<RequiredLayouts> LayoutsOfRoutine(const Instruction& op);

// Those, and the ones in which a tiled product is quickest. None if any will do.
std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op, const CodeOptions& options);

}  // namespace hlov::cpu
