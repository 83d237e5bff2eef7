// Rewrites arrays of bounded dynamic size as static arrays of their bounds, with their sizes in
// scalars beside them. What lies past a size is garbage, so an op that would read it gets a mask:
//
//   x = s32[<=8] set-dimension-size(p, n)          live = compare(iota, n), direction=LT
//   r = s32[] reduce(x, zero)                      r = s32[] reduce(select(live, p, zero), zero)
//
// Sizes enter and leave loops, branches and calls in further elements of a tuple.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// An op that it cannot pad is an error. It leaves alone a module that hlov cannot run, or whose
// entry has dynamic sizes, which PrepareToCompile takes away.
absl::StatusOr<bool> PadDynamicSizes(Module& module);

}  // namespace hlov
