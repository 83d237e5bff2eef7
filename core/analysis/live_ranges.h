// When each value needs its bytes, on one clock over the whole scheduled module.
//
// Callees are laid out in time just before the instruction that calls them, branches one after the
// other. A loop holds everything in its state until it ends, which covers the later trips.
#pragma once

#include "hlov/core/analysis/dataflow.h"

namespace hlov {

// Both ends are included.
struct LiveRange {
  int64_t first = 0;
  int64_t last = 0;
};

struct LiveRanges {
  LiveRanges(const Module& module, const Dataflow& dataflow);

  // By time.
  std::vector<Instruction*> instructions;
  // By value. The entry's results last until after the last instruction.
  std::vector<LiveRange> values;
};

}  // namespace hlov
