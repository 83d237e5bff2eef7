#include "hlov/core/cpu/local_temporaries.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::cpu {

void LocalTemporaries::RecordAddress(const BufferPlan::Slice& slice, int64_t size,
                                     llvm::Instruction* address) {
  if (size > kMaxBytesInRegisters) return;
  const Slot slot{.allocation = slice.allocation, .offset = slice.offset, .size = size};
  addresses_[slot].push_back(address);
}

void LocalTemporaries::KeepInMemory(const BufferPlan::Slice& slice, int64_t size) {
  kept_in_memory_.insert({.allocation = slice.allocation, .offset = slice.offset, .size = size});
}

void LocalTemporaries::MoveInto(llvm::Function& entry) const {
  llvm::IRBuilder<> b(&entry.getEntryBlock(), entry.getEntryBlock().begin());
  const auto is_in_entry = [&](const llvm::Instruction* address) {
    return address->getFunction() == &entry;
  };
  for (const auto& [slot, addresses] : addresses_) {
    if (kept_in_memory_.contains(slot) || !absl::c_all_of(addresses, is_in_entry)) continue;
    llvm::AllocaInst* variable = b.CreateAlloca(llvm::ArrayType::get(b.getInt8Ty(), slot.size));
    variable->setAlignment(llvm::Align(alignof(std::max_align_t)));
    for (llvm::Instruction* address : addresses) address->replaceAllUsesWith(variable);
  }
}

}  // namespace hlov::cpu
