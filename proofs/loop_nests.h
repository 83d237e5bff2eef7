#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Both provers find a fixed point for each loop, and so walk a body several times for each level of
// loops around it. That takes time exponential in the depth. So a deep loop without effects is
// analysed alone only once, from a state about which nothing is known, which gives weaker facts
// that hold for every use.
class LoopNests {
 public:
  bool IsDeep(const Instruction& loop) {
    // At about three walks a level, the innermost body of such a nest is walked some 80 times.
    constexpr int kMaxShallowDepth = 4;
    const int depth = 1 + std::max(DepthOf(*loop.condition()), DepthOf(*loop.body()));
    return depth > kMaxShallowDepth;
  }
  bool HasLoopInCondition(const Instruction& loop) { return DepthOf(*loop.condition()) > 0; }
  bool HasInnerLoop(const Instruction& loop) {
    return HasLoopInCondition(loop) || DepthOf(*loop.body()) > 0;
  }

 private:
  // The most loops that are around any instruction that the computation runs.
  int DepthOf(const Computation& computation) {
    if (const auto known = depths_.find(&computation); known != depths_.end()) return known->second;
    int depth = 0;
    for (const Instruction* op : computation.instructions()) {
      const int own_level = op->Is(Opcode::kWhile) ? 1 : 0;
      for (const Computation* callee : op->callees)
        depth = std::max(depth, own_level + DepthOf(*callee));
    }
    depths_[&computation] = depth;
    return depth;
  }

  absl::flat_hash_map<const Computation*, int> depths_;
};

}  // namespace hlov
