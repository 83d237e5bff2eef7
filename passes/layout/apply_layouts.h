// The part of layout assignment that edits.
#pragma once

#include "hlov/passes/layout/layout_constraints.h"

namespace hlov {

// Writes the layouts of complete constraints into the shapes of a computation, and says whether
// that changed anything. An operand that must have another layout than its buffer's gets a copy,
// and so does the root where it differs from the layouts that `result` sets. A reshape or transpose
// that then moves no byte becomes a bitcast.
//
// New instructions are appended. If there are any, the caller has to restore the order.
bool ApplyLayouts(Computation& computation, const LayoutConstraints& constraints,
                  const Shape& result);

}  // namespace hlov
