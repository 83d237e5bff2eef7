#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Inlines calls and fusions. Those with effects stay, since the call is what orders their effects.
bool InlineCalls(Module& module);

}  // namespace hlov
