#include "hlov/core/gpu/kernel_writer.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <numeric>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/gpu/accesses.h"
#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {
namespace {

constexpr int64_t kWidestLoadBytes = 16;
// A shuffle moves this much at a time.
constexpr int kShuffleBits = 32;
constexpr uint32_t kWholeWarpMask = 0xffffffff;

Affine ReadSpecialRegister(codegen::LoopNest& nest, llvm::Intrinsic::ID which, int64_t limit) {
  llvm::IRBuilderBase& b = nest.builder();
  llvm::CallInst* value = b.CreateIntrinsic(which, /*Types=*/{}, /*Args=*/{});
  llvm::MDNode* range =
      llvm::MDBuilder(b.getContext()).createRange(b.getInt32(0), b.getInt32(limit));
  value->setMetadata(llvm::LLVMContext::MD_range, range);
  return nest.indices().FromValue(b.CreateZExt(value, b.getInt64Ty()), limit - 1);
}

bool WritesOverAnOperand(const ProgramWriter& program, Instruction& op) {
  for (int result_leaf = 0; result_leaf < op.shape.leaf_count(); ++result_leaf) {
    const Region written = program.RegionOf({&op, result_leaf});
    for (Instruction* operand : op.operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        if (written.Overlaps(program.RegionOf({operand, leaf}))) return true;
      }
    }
  }
  return false;
}

}  // namespace

KernelWriter::KernelWriter(ProgramWriter& program, Kernel& kernel, llvm::IRBuilderBase& builder)
    : program_(program), kernel_(kernel), nest_(builder) {
  thread_ = ReadSpecialRegister(nest_, llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, kernel.threads);
  block_ = ReadSpecialRegister(nest_, llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, kernel.blocks);
}

llvm::Function& KernelWriter::function() const { return *builder().GetInsertBlock()->getParent(); }

codegen::KernelBody KernelWriter::NewBody(Instruction& op) {
  codegen::EmitOptions options = program_.emit_options();
  // A stage has only its own tile of an array.
  const bool is_stage = !bound_.empty();
  if (is_stage || WritesOverAnOperand(program_, op))
    options.unneeded_reads = codegen::UnneededReads::kForbidden;
  return {nest_, op, options, [&](Position position) { return GlobalArray(position); }};
}

llvm::Value* KernelWriter::LaunchNumber(int which) const { return function().getArg(1 + which); }

llvm::Value* KernelWriter::AddBuffer(llvm::Instruction* address, Region region) const {
  address->insertBefore(function().getEntryBlock().getTerminator());
  MarkAsBuffer(*address, region);
  return address;
}

llvm::Value* KernelWriter::BaseOf(Region region) {
  if (region.is_in_arena()) return function().getArg(0);
  const int64_t table = program_.program().address_table.offset;
  llvm::Value* entry =
      AddressOf({.offset = table + region.base * kAddressBytes, .size = kAddressBytes});
  llvm::IRBuilder<> b(function().getEntryBlock().getTerminator());
  // The address space tells LLVM that it may use the instructions for global memory.
  llvm::Value* base =
      b.CreateAlignedLoad(b.getPtrTy(kGlobalAddressSpace), entry, llvm::Align(kAddressBytes));
  return b.CreateAddrSpaceCast(base, b.getPtrTy());
}

llvm::Value* KernelWriter::AddressOf(Region region) {
  llvm::IRBuilderBase& b = builder();
  llvm::Value*& address = global_buffers_[region];
  if (!address) {
    address = AddBuffer(
        llvm::GetElementPtrInst::Create(b.getInt8Ty(), BaseOf(region), {b.getInt64(region.offset)}),
        region);
  }
  return address;
}

IrArray KernelWriter::GlobalArray(Region region, const Shape& shape) {
  return {.address = AddressOf(region),
          .shape = shape,
          .alignment = std::gcd(region.offset, kWidestLoadBytes)};
}

IrArray KernelWriter::GlobalArray(Position position) {
  if (!bound_.empty()) {
    const auto bound = bound_.find(SourceOfBytes(position));
    if (bound != bound_.end()) return {.address = bound->second, .shape = position.shape()};
  }
  return GlobalArray(program_.RegionOf(position), position.shape());
}

IrArray KernelWriter::NewSharedArray(const Shape& shape) {
  llvm::IRBuilderBase& b = builder();
  const int64_t bytes = shape.byte_size();
  llvm::Type* type = llvm::ArrayType::get(b.getInt8Ty(), bytes);
  auto* memory = new llvm::GlobalVariable(
      *function().getParent(), type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
      llvm::UndefValue::get(type), "shared", /*InsertBefore=*/nullptr,
      llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
  memory->setAlignment(llvm::Align(kWidestLoadBytes));
  kernel_.shared_bytes += static_cast<int>(CeilDiv(bytes, kWidestLoadBytes) * kWidestLoadBytes);
  const Region region{.offset = -kernel_.shared_bytes, .size = bytes};
  return {.address = AddBuffer(new llvm::AddrSpaceCastInst(memory, b.getPtrTy()), region),
          .shape = shape};
}

IrElement KernelWriter::Load(const IrArray& array, Coordinates at) {
  return codegen::Load(nest_, array, {.coordinates = std::move(at)});
}

void KernelWriter::Store(const IrArray& array, Coordinates at, const IrElement& element) {
  codegen::Store(nest_, array, {.coordinates = std::move(at)}, element);
}

Affine KernelWriter::AsCoordinate(llvm::Value* number, int64_t size) {
  return indices().FromValue(builder().CreateZExt(number, builder().getInt64Ty()), size - 1);
}

void KernelWriter::Barrier() const {
  builder().CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, /*Types=*/{}, /*Args=*/{});
}

void KernelWriter::GridBarrier(Region counter, llvm::Value* blocks) {
  llvm::IRBuilderBase& b = builder();
  const llvm::FunctionCallee barrier = program_.code().getOrInsertFunction(
      kGridBarrier, b.getVoidTy(), b.getPtrTy(), b.getInt64Ty());
  b.CreateCall(barrier, {AddressOf(counter), blocks})->setConvergent();
}

IrElement KernelWriter::ShuffleDown(const IrElement& element, ElementType type,
                                    int distance) const {
  llvm::IRBuilderBase& b = builder();
  const int width = std::max(BitWidth(type), kShuffleBits);
  llvm::Value* last_lane = b.getInt32(kWarpSize - 1);
  llvm::Value* sent = b.CreateZExt(codegen::ToBits(b, element, type), b.getIntNTy(width));
  llvm::Value* received = b.getIntN(width, 0);
  for (int low_bit = 0; low_bit < width; low_bit += kShuffleBits) {
    llvm::Value* word = b.CreateTrunc(b.CreateLShr(sent, low_bit), b.getInt32Ty());
    word = b.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_down_i32, /*Types=*/{},
                             {b.getInt32(kWholeWarpMask), word, b.getInt32(distance), last_lane});
    received = b.CreateOr(b.CreateShl(b.CreateZExt(word, sent->getType()), low_bit), received);
  }
  return codegen::FromBits(b, b.CreateTrunc(received, b.getIntNTy(BitWidth(type))), type);
}

void KernelWriter::IfBelow(const Affine& value, int64_t limit,
                           absl::FunctionRef<void(const Affine&)> emit) {
  if (value.max < limit) {
    emit(value);
    return;
  }
  llvm::Value* number = indices().ValueOf(value);
  llvm::Value* in_bounds = builder().CreateICmpULT(number, builder().getInt64(limit), "in_bounds");
  nest_.If(in_bounds, [&] { emit(indices().FromValue(number, limit - 1)); });
}

void KernelWriter::ForShare(int64_t count, absl::FunctionRef<void(const Affine&)> emit) {
  nest_.For(CeilDiv(count, kernel_.threads),
            [&](const Affine& round) { IfBelow(round * kernel_.threads + thread_, count, emit); });
}

void KernelWriter::IfZero(const Affine& value, absl::FunctionRef<void()> emit) {
  IfBelow(value, /*limit=*/1, [&](const Affine&) { emit(); });
}

}  // namespace hlov::gpu
