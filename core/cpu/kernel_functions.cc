#include "hlov/core/cpu/kernel_functions.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/op_buffers.h"
#include "hlov/core/cpu/kernel_emitter.h"
#include "hlov/core/cpu/micro_kernels.h"

namespace hlov::cpu {
namespace {

// Without prefetches, masked loads of a large array ran at under half the speed of plain ones on
// Zen 5.
constexpr int64_t kMinStreamedBytes = 1 << 20;
constexpr int64_t kPrefetchBytes = 4096;

}  // namespace

llvm::Function* KernelFunctions::For(const KernelPlan& plan) {
  llvm::Function*& function = by_key_[KeyOf(*plan.op)];
  if (function == nullptr) function = Emit(plan);
  return function;
}

// The code also depends on which operands are one, and may have the value of a constant in it.
std::string KernelFunctions::KeyOf(const Instruction& op) {
  std::string key = numbering_.OperationOf(op);
  absl::flat_hash_map<const Instruction*, size_t> numbers;
  for (const Instruction* operand : op.operands) {
    const size_t number = numbers.emplace(operand, numbers.size()).first->second;
    absl::StrAppend(&key, " ", number, operand->shape.ToString());
    if (operand->Is(Opcode::kConstant) && !op.Is(Opcode::kFusion))
      absl::StrAppend(&key, "=", numbering_.OperationOf(*operand));
  }
  return key;
}

llvm::Function* KernelFunctions::Emit(const KernelPlan& plan) const {
  llvm::IRBuilder<> b(code_.getContext());
  llvm::Function* function =
      NewFunction(code_, b.getVoidTy(), {b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty()});
  function->setName("kernel." + plan.op->name);
  b.SetInsertPoint(llvm::BasicBlock::Create(code_.getContext(), "", function));

  const std::vector<Position> positions = codegen::OperandsAndResults(*plan.op);
  absl::flat_hash_map<Position, llvm::Value*> addresses;
  for (size_t i = 0; i < positions.size(); ++i) {
    llvm::Value* slot = b.CreateConstGEP1_64(b.getPtrTy(), function->getArg(0), i);
    addresses.emplace(positions[i], b.CreateLoad(b.getPtrTy(), slot));
  }
  const auto array_of = [&](Position position) {
    const bool is_streamed = position.shape().byte_size() >= kMinStreamedBytes;
    return codegen::IrArray{.address = addresses.at(position),
                            .shape = position.shape(),
                            .prefetch_bytes = is_streamed ? kPrefetchBytes : 0};
  };
  llvm::Value* scratch = nullptr;
  if (plan.scratch_bytes > 0) {
    scratch = b.CreateCall(code_.getOrInsertFunction("hlov_scratch", b.getPtrTy(), b.getInt64Ty()),
                           {b.getInt64(plan.scratch_bytes)});
  }
  EmitPieces(b, plan, options_, {array_of, scratch}, /*begin=*/function->getArg(1),
             /*end=*/function->getArg(2));
  b.CreateRetVoid();
  return function;
}

}  // namespace hlov::cpu
