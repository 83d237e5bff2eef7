// Chooses an order of instructions that keeps little memory live.
//
// One candidate is a depth-first order from the root, which computes each value just before it
// is needed. As in Sethi-Ullman numbering, the operand that takes the most memory to make goes
// first, while the others' results are not yet live. The other keeps to the listed order, but runs
// an op at once if it frees as much as it takes, as an optimizer's update frees a gradient. The one
// with the lowest estimated peak wins, and need not be the best there is.
//
// For example, with big0 and big1 of 4096 bytes, and small0 and small1 slices of them of 4:
//
//   big0, big1, small0, small1     peaks at 8196 bytes
//   big0, small0, big1, small1     peaks at 4104
#pragma once

#include <optional>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// None if the listed order is as good. The order respects operands and control edges.
std::optional<std::vector<Instruction*>> FindLeanerOrder(const Computation& computation);

}  // namespace hlov
