#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Readies a module for a buffer plan. It lists each sequenced computation in an order that keeps
// little memory live, makes instruction names unique, and marks the module as scheduled.
bool Schedule(Module& module);

}  // namespace hlov
