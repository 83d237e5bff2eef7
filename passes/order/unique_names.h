#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// A name need only be unique in its computation, but a buffer plan names instructions across the
// module. Of those that share a name, the first keeps it, counting callees before callers.
bool MakeNamesUnique(Module& module);

}  // namespace hlov
