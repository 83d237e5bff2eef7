// Which ops go to NVIDIA's libraries or to special kernels, and the layouts that those need.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::gpu {

// True for the ops that are worth a call to a library, whatever their layouts are now.
bool UsesLibrary(const Instruction& op, const CodeOptions& options);
// True for those, and for a topk that has kernels of its own. No pass may expand or fuse them.
bool StaysWhole(const Instruction& op, const CodeOptions& options);
// For a dot that uses the library.
bool TakesBias(const Instruction& dot);

// None if any layouts will do.
std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op, const CodeOptions& options);

}  // namespace hlov::gpu
