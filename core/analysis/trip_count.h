#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov {

// How often a loop's body runs, if an integer slot starts at a constant, moves by a constant, and
// is compared with a constant, and the loop ends before that slot wraps around.
// It never trusts a `known_trip_count` annotation.
std::optional<int64_t> TripCount(const Instruction& loop);

// By tuple element of the state: true if the body's root is a tuple that returns that same element
// of the parameter. Empty if the root is no tuple instruction.
std::vector<bool> InvariantSlots(const Instruction& loop);

// The element of the state that `op` takes out of its computation's parameter, if it is such an op.
std::optional<int64_t> SlotRead(const Instruction& op);

}  // namespace hlov
