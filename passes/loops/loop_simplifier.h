#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Removes loops of zero trips and inlines those of one, moves scalar constants from the state into
// the body, takes invariant results from the initial state, and drops slots that nothing needs.
bool SimplifyLoops(Module& module);

}  // namespace hlov
