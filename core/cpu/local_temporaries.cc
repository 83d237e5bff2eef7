#include "hlov/core/cpu/local_temporaries.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::cpu {

void LocalTemporaries::Note(const BufferPlan::Slice& slice, int64_t size,
                            llvm::Instruction* address) {
  // Four f64.
  constexpr int64_t kMaxBytes = 32;
  if (size <= kMaxBytes) addresses_[{slice.allocation, slice.offset, size}].push_back(address);
}

void LocalTemporaries::MoveInto(llvm::Function& entry) const {
  llvm::IRBuilder<> b(&entry.getEntryBlock(), entry.getEntryBlock().begin());
  for (const auto& [slot, addresses] : addresses_) {
    if (absl::c_any_of(addresses, [&](const auto* each) { return each->getFunction() != &entry; }))
      continue;
    llvm::AllocaInst* variable =
        b.CreateAlloca(llvm::ArrayType::get(b.getInt8Ty(), std::get<2>(slot)));
    variable->setAlignment(llvm::Align(alignof(std::max_align_t)));
    for (llvm::Instruction* address : addresses) address->replaceAllUsesWith(variable);
  }
}

}  // namespace hlov::cpu
