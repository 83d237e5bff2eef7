// The core of copy insertion: adds the control edges and copies that keep values apart.
//
// In one computation a buffer is a chain of values, each written over the one before. A value may
// join a chain if every reader of the chain's last value can be ordered before its writer. That is
// tried first for the ops that write in place, and then for the results, which must end in buffers
// that the caller prescribes. Where it fails, a copy starts a new chain.
#pragma once

#include <string>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

struct Resolution {
  bool changed = false;
  // For each copy that was added, what would have collided.
  std::vector<std::string> collisions;
};

// Needs a flat call graph, no dead code, and SeparateFusedReads.
Resolution ResolveInterference(Module& module);

}  // namespace hlov
