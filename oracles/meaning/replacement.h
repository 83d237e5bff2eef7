// Replaces one instruction by others, in place.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

// Collects the instructions that are to compute an op's value. They take over its source line, and
// any effects among them its place in the order. The computation is out of order until it is
// sorted.
class Replacement : public Builder {
 public:
  explicit Replacement(Instruction& op)
      : Builder(*op.parent), op_(op), first_new_(op.parent->size()) {}

  // Turns the op into a copy of this array, or into a tuple of this tuple's elements. If the value
  // is null or ill-typed, the op stays as it is and this gives false.
  bool Commit(Instruction* value);

 private:
  Instruction& op_;
  int first_new_;
};

}  // namespace hlov
