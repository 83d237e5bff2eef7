#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// An analysis that walks a body twice for each level of loops takes time exponential in their
// depth. So a deep loop is analysed once, from a state about which nothing is known.
class LoopNests {
 public:
  bool IsDeep(const Instruction& loop) {
    constexpr int kMaxShallowDepth = 4;
    return 1 + std::max(DepthOf(*loop.condition()), DepthOf(*loop.body())) > kMaxShallowDepth;
  }

 private:
  int DepthOf(const Computation& computation) {
    if (const auto known = depths_.find(&computation); known != depths_.end()) return known->second;
    int depth = 0;
    for (const Instruction* op : computation.instructions()) {
      for (const Computation* callee : op->callees)
        depth = std::max(depth, DepthOf(*callee) + (op->Is(Opcode::kWhile) ? 1 : 0));
    }
    return depths_[&computation] = depth;
  }

  absl::flat_hash_map<const Computation*, int> depths_;
};

}  // namespace hlov
