#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Computes once, ahead of each loop, what every trip would compute again, and passes it in through
// new slots. What is hoisted runs even if the body never does, so it must have no effects and be
// certain to end.
bool HoistLoopInvariants(Module& module);

}  // namespace hlov
