#pragma once

#include <queue>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// Which instructions of a computation run before which, in every legal order. With a schedule there
// is one order. Without, it takes a path of data and control edges.
//
// Paths are searched on demand, backward from the later instruction and no further than the earlier
// one, which is mostly close by. The search goes on from where it was as long as the questions are
// about the same later instruction.
class Precedence {
 public:
  Precedence(const Computation& computation, bool is_scheduled);

  bool AlwaysRunsBefore(const Instruction& earlier, const Instruction& later);

 private:
  void StartSearchFrom(const Instruction& origin);
  void Reach(const Instruction& op);

  bool is_scheduled_;
  const Instruction* origin_ = nullptr;
  // The ancestors of the origin that are known so far, by index and as a list.
  std::vector<bool> is_reached_;
  std::vector<int> reached_;
  // Those whose own predecessors are yet to be reached, the latest on top.
  std::priority_queue<int> frontier_;
};

}  // namespace hlov
