// How many lanes a loop gets, and which loop of a fold gets them.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/kernel/emit_options.h"

namespace hlov::codegen {

// The lanes for a loop over `size` elements, using up to `registers` registers for each value.
// A power of two, and no larger than it takes to cover `size`.
int LanesFor(int64_t size, const EmitOptions& options, int registers = 1);

// For a reduce or dot that is best run with the lanes on what it folds and not on its result, the
// position of that dimension among its ReducedDimensions or contracting dimensions.
std::optional<int64_t> FoldLaneDimension(const Instruction& op, const EmitOptions& options);

}  // namespace hlov::codegen
