#include "hlov/core/gpu/accesses.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/llvm_tools.h"

namespace hlov::gpu {
namespace {

// It holds the fields of the region.
constexpr const char* kBufferMetadata = "hlov.buffer";

// Null for the address of a local variable or a constant.
llvm::Instruction* BufferBehind(llvm::Value* address) {
  auto* source = llvm::dyn_cast<llvm::Instruction>(address);
  if (!source || llvm::isa<llvm::AllocaInst>(source)) return nullptr;
  if (source->hasMetadata(kBufferMetadata)) return source;
  // A gather has a vector of addresses.
  HLOV_CHECK((llvm::isa<llvm::GetElementPtrInst, llvm::ExtractElementInst>(source)));
  return BufferBehind(source->getOperand(0));
}

template <typename Op>
std::optional<MemoryAccess> DescribeAccess(Op& op, llvm::Type* type) {
  llvm::Instruction* buffer = BufferBehind(op.getPointerOperand());
  if (!buffer) return std::nullopt;
  return MemoryAccess{.instruction = &op,
                      .address_operand = op.getPointerOperandIndex(),
                      .type = type,
                      .alignment = static_cast<int64_t>(op.getAlign().value()),
                      .writes = !llvm::isa<llvm::LoadInst>(op),
                      .atomic = op.isAtomic(),
                      .buffer = buffer};
}

std::optional<MemoryAccess> AccessBy(llvm::Instruction& op) {
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&op)) {
    return DescribeAccess(*load, load->getType());
  }
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&op)) {
    return DescribeAccess(*store, store->getValueOperand()->getType());
  }
  if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&op)) {
    return DescribeAccess(*update, update->getType());
  }
  if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&op)) {
    return DescribeAccess(*swap, swap->getNewValOperand()->getType());
  }
  return std::nullopt;
}

std::vector<MemoryAccess> AccessesOf(llvm::Function& kernel) {
  std::vector<MemoryAccess> accesses;
  std::vector<Region> written;
  for (llvm::Instruction& op : llvm::instructions(kernel)) {
    const std::optional<MemoryAccess> access = AccessBy(op);
    if (!access) continue;
    accesses.push_back(*access);
    if (access->writes) written.push_back(RegionOfBuffer(*access->buffer));
  }
  for (MemoryAccess& access : accesses) {
    const Region own = RegionOfBuffer(*access.buffer);
    access.contended =
        absl::c_any_of(written, [&](const Region& region) { return region.Overlaps(own); });
  }
  return accesses;
}

}  // namespace

void MarkAsBuffer(llvm::Instruction& address, Region region) {
  llvm::LLVMContext& context = address.getContext();
  const auto field = [&](int64_t number) -> llvm::Metadata* {
    return llvm::ConstantAsMetadata::get(
        llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context), number));
  };
  address.setMetadata(
      kBufferMetadata,
      llvm::MDNode::get(context, {field(region.offset), field(region.size), field(region.base)}));
}

Region RegionOfBuffer(const llvm::Instruction& buffer) {
  const llvm::MDNode& fields = *buffer.getMetadata(kBufferMetadata);
  const auto field = [&](int i) {
    return llvm::mdconst::extract<llvm::ConstantInt>(fields.getOperand(i))->getSExtValue();
  };
  return {.offset = field(0), .size = field(1), .base = static_cast<int>(field(2))};
}

absl::StatusOr<std::vector<MemoryAccess>> ListAccesses(llvm::Module& code) {
  HLOV_RETURN_IF_ERROR(
      codegen::RunPasses(code, /*machine=*/nullptr, "function(sroa,scalarize-masked-mem-intrin)"));
  std::vector<MemoryAccess> accesses;
  for (llvm::Function& kernel : code)
    absl::c_copy(AccessesOf(kernel), std::back_inserter(accesses));
  return accesses;
}

}  // namespace hlov::gpu
