// Which ops go to cuBLAS and cuDNN, and the layouts that those and the other special kernels need.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::gpu {

// True for the dots and convolutions that are worth a call to a library, whatever their layouts are
// now.
bool UsesLibrary(const Instruction& op, const CodeOptions& options);

// None if any layouts will do.
std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op, const CodeOptions& options);

}  // namespace hlov::gpu
