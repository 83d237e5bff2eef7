// Other orders in which a computation's instructions may run.
#pragma once

#include <functional>

#include "hlov/core/ir/module.h"

namespace hlov {

// Gives the order for one run of a computation.
using InstructionOrder = std::function<std::vector<Instruction*>(const Computation&)>;

// Another order that data and control edges allow, each time that it is asked.
InstructionOrder RandomOrders(uint64_t seed);
// A copy of the module that lists each computation in such an order.
Module InRandomOrder(const Module& module, uint64_t seed);

}  // namespace hlov
