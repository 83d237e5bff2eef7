#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Lists each sequenced computation in an order that keeps little memory alive, and marks the module
// as scheduled. Also makes instruction names unique in the module, as a buffer plan needs.
bool Schedule(Module& module);

}  // namespace hlov
