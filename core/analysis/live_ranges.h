// When each value needs its bytes, on one clock over the whole scheduled module.
//
// Each instruction takes one tick. Callees are laid out in time just before the instruction that
// calls them, branches one after the other. A loop holds everything in its state until it ends,
// which covers the later trips.
//
// Example:
//
//   time 0   x = parameter(0)      x lives over [-1, 1]
//   time 1   a = negate(x)         a lives over [1, 2]
//   time 2   b = abs(a)            b lives over [2, 4]
//   time 3   ROOT r = tuple(b)
#pragma once

#include "hlov/core/analysis/dataflow.h"

namespace hlov {

// Both ends are included.
struct LiveRange {
  int64_t first = 0;
  int64_t last = 0;
};

struct LiveRanges {
  // When the entry's parameters and all constants come to life, wherever they are listed.
  static constexpr int64_t kBeforeStart = -1;

  LiveRanges(const Module& module, const Dataflow& dataflow);

  // By time.
  std::vector<Instruction*> instructions;
  // By value. The entry's results last until after the last instruction.
  std::vector<LiveRange> values;
};

}  // namespace hlov
