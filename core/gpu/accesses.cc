#include "hlov/core/gpu/accesses.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/llvm_tools.h"

namespace hlov::gpu {
namespace {

template <typename Op>
MemoryAccess Described(Op& op, llvm::Type* type) {
  return {&op,
          op.getPointerOperandIndex(),
          type,
          static_cast<int64_t>(op.getAlign().value()),
          !llvm::isa<llvm::LoadInst>(op),
          op.isAtomic(),
          BufferBehind(op.getPointerOperand())};
}

MemoryAccess AccessBy(llvm::Instruction& op) {
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&op)) return Described(*load, load->getType());
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&op))
    return Described(*store, store->getValueOperand()->getType());
  if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&op))
    return Described(*update, update->getType());
  if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&op))
    return Described(*swap, swap->getNewValOperand()->getType());
  return {};
}

}  // namespace

absl::StatusOr<std::vector<MemoryAccess>> ListAccesses(llvm::Module& code) {
  HLOV_RETURN_IF_ERROR(
      codegen::RunPasses(code, nullptr, "function(sroa,scalarize-masked-mem-intrin)"));
  std::vector<MemoryAccess> accesses;
  for (llvm::Function& kernel : code) {
    const size_t first = accesses.size();
    std::vector<Region> written;
    for (llvm::Instruction& op : llvm::instructions(kernel)) {
      const MemoryAccess access = AccessBy(op);
      if (!access.buffer) continue;
      accesses.push_back(access);
      if (access.writes) written.push_back(RegionOfBuffer(*access.buffer));
    }
    for (MemoryAccess& access : absl::MakeSpan(accesses).subspan(first))
      access.contended = absl::c_any_of(written, [&](const Region& region) {
        return region.Overlaps(RegionOfBuffer(*access.buffer));
      });
  }
  return accesses;
}

}  // namespace hlov::gpu
