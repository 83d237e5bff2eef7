#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// transpose(dot(x, y)) -> dot(y, x), if the transpose swaps the two sides and nothing else reads
// the dot. The gradient of a weight has this form, and an optimizer's update can then fuse with it.
bool FoldTransposes(Module& module);

}  // namespace hlov
