// Moves the smallest temporaries into variables of the entry function, which LLVM then keeps in
// registers. A loop's counter and scalar state thus never wait for memory.
//
// The positions of one value all have the same offset and size, so giving each such slot memory of
// its own only takes sharing away from the plan that was proved.
#pragma once

#include <compare>
#include <map>
#include <set>

#include "hlov/core/ir/buffer_plan.h"

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace hlov::cpu {

// An array of up to four f64 counts as a few scalars.
inline constexpr int64_t kMaxBytesInRegisters = 32;

class LocalTemporaries {
 public:
  // Must be called for every instruction that computes the address of a temporary.
  void RecordAddress(const BufferPlan::Slice& slice, int64_t size, llvm::Instruction* address);
  // For a temporary whose address the runtime works out.
  void KeepInMemory(const BufferPlan::Slice& slice, int64_t size);
  // Moves those that no other function uses.
  void MoveInto(llvm::Function& entry) const;

 private:
  struct Slot {
    int allocation;
    int64_t offset;
    int64_t size;

    auto operator<=>(const Slot&) const = default;
  };

  std::map<Slot, std::vector<llvm::Instruction*>> addresses_;
  std::set<Slot> kept_in_memory_;
};

}  // namespace hlov::cpu
