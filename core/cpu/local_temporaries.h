// Moves the smallest temporaries into variables of the entry function, which LLVM then keeps in
// registers. A loop's counter and scalar state thus never wait for memory.
//
// The positions of one value all have the same place and size, so giving each such slot memory of
// its own only takes sharing away from the plan that was proved.
#pragma once

#include <map>
#include <tuple>

#include "hlov/core/ir/buffer_plan.h"

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace hlov::cpu {

class LocalTemporaries {
 public:
  // Every address of a temporary has to be noted.
  void Note(const BufferPlan::Slice& slice, int64_t size, llvm::Instruction* address);
  // Moves those that no other function uses.
  void MoveInto(llvm::Function& entry) const;

 private:
  // By allocation, offset and size.
  std::map<std::tuple<int, int64_t, int64_t>, std::vector<llvm::Instruction*>> addresses_;
};

}  // namespace hlov::cpu
