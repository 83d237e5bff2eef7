// Which ops run in the runtime's routines instead of generated loops, and the layouts that those
// need.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::cpu {

// True for the dots and convolutions that are worth a call to oneDNN, whatever their layouts are
// now, and for a topk that the runtime does without sorting.
bool UsesLibrary(const Instruction& op, const CodeOptions& options);

// None if any layouts will do.
std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op, const CodeOptions& options);

}  // namespace hlov::cpu
