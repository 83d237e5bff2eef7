// What can be read off the text of a while loop. A slot is an element of the loop's state tuple.
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov {

// How often a loop's body runs, if it has an induction variable: an integer slot that starts at a
// constant, moves by a constant and is compared with a constant. None if that variable would wrap
// around before the loop ends. It never trusts a `known_trip_count` annotation.
std::optional<int64_t> TripCount(const Instruction& loop);

// By slot: true if the body's root is a tuple that returns that same element of the parameter.
// Empty if the root is no tuple instruction.
std::vector<bool> InvariantSlots(const Instruction& loop);

// The slot that `op` takes out of its computation's parameter, if it is such an op.
std::optional<int64_t> SlotRead(const Instruction& op);

}  // namespace hlov
