#include "hlov/core/gpu/kernel_writer.h"

#include <absl/strings/ascii.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace hlov::gpu {
namespace {

constexpr unsigned kSharedAddressSpace = 3;
// The widest load.
constexpr int64_t kUsefulAlignment = 16;

int64_t Aligned(int64_t bytes, int64_t alignment) { return CeilDiv(bytes, alignment) * alignment; }

Affine SpecialRegister(codegen::LoopNest& nest, llvm::Intrinsic::ID which, int64_t limit) {
  llvm::IRBuilderBase& b = nest.builder();
  llvm::CallInst* value = b.CreateIntrinsic(which, {}, {});
  value->setMetadata(
      llvm::LLVMContext::MD_range,
      llvm::MDBuilder(b.getContext()).createRange(llvm::APInt(32, 0), llvm::APInt(32, limit)));
  return nest.Opaque(b.CreateZExt(value, b.getInt64Ty()), limit - 1, 0);
}

bool WritesOverAnOperand(const ProgramWriter& program, Instruction& op) {
  for (int written = 0; written < op.shape.leaf_count(); ++written) {
    for (Instruction* operand : op.operands) {
      for (int read = 0; read < operand->shape.leaf_count(); ++read) {
        if (program.RegionOf({&op, written}).Overlaps(program.RegionOf({operand, read})))
          return true;
      }
    }
  }
  return false;
}

}  // namespace

llvm::Instruction* BufferBehind(llvm::Value* address) {
  for (auto* at = llvm::dyn_cast<llvm::Instruction>(address); at;
       at = llvm::dyn_cast<llvm::Instruction>(at->getOperand(0))) {
    if (at->hasMetadata(kBufferMetadata)) return at;
    if (llvm::isa<llvm::AllocaInst>(at)) return nullptr;
    // A gather has a vector of addresses.
    HLOV_CHECK((llvm::isa<llvm::GetElementPtrInst, llvm::ExtractElementInst>(at)));
  }
  return nullptr;
}

Region RegionOfBuffer(const llvm::Instruction& buffer) {
  const auto field = [&](int i) {
    return llvm::mdconst::extract<llvm::ConstantInt>(
               buffer.getMetadata(kBufferMetadata)->getOperand(i))
        ->getSExtValue();
  };
  return {field(0), field(1)};
}

KernelWriter::KernelWriter(ProgramWriter& program, Kernel& kernel, llvm::IRBuilderBase& builder)
    : program_(program),
      kernel_(kernel),
      nest_(builder),
      thread_(SpecialRegister(nest_, llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, kernel.threads)),
      block_(SpecialRegister(nest_, llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, kernel.blocks)) {}

codegen::ElementOps KernelWriter::ops() { return {nest_, program_.emit_options()}; }

codegen::KernelBody KernelWriter::Body(Instruction& op) {
  if (WritesOverAnOperand(program_, op)) nest_.ForbidUnneededReads();
  return {nest_, op, program_.emit_options(), [&](Position position) { return Array(position); }};
}

llvm::Value* KernelWriter::number(int which) const {
  return builder().GetInsertBlock()->getParent()->getArg(1 + which);
}

llvm::Value* KernelWriter::Buffer(llvm::Instruction* address, Region region) {
  llvm::IRBuilderBase& b = builder();
  address->insertBefore(b.GetInsertBlock()->getParent()->getEntryBlock().getTerminator());
  address->setMetadata(
      kBufferMetadata,
      llvm::MDNode::get(b.getContext(), {llvm::ConstantAsMetadata::get(b.getInt64(region.offset)),
                                         llvm::ConstantAsMetadata::get(b.getInt64(region.size))}));
  return address;
}

IrArray KernelWriter::Array(Region region, const Shape& shape) {
  llvm::IRBuilderBase& b = builder();
  llvm::Value*& address = buffers_[{region.offset, region.size}];
  if (!address)
    address = Buffer(
        llvm::GetElementPtrInst::Create(b.getInt8Ty(), b.GetInsertBlock()->getParent()->getArg(0),
                                        {b.getInt64(region.offset)}),
        region);
  return {address, shape, std::gcd(region.offset, kUsefulAlignment)};
}

IrArray KernelWriter::Array(Position position) {
  return Array(program_.RegionOf(position), position.shape());
}

IrArray KernelWriter::Shared(const Shape& shape) {
  llvm::IRBuilderBase& b = builder();
  const int64_t bytes = shape.byte_size();
  llvm::Type* type = llvm::ArrayType::get(b.getInt8Ty(), bytes);
  auto* memory = new llvm::GlobalVariable(*b.GetInsertBlock()->getModule(), type,
                                          /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
                                          llvm::UndefValue::get(type), "shared", nullptr,
                                          llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
  memory->setAlignment(llvm::Align(kUsefulAlignment));
  // Counted back from the end of the block's shared memory.
  kernel_.shared_bytes += static_cast<int>(Aligned(bytes, kUsefulAlignment));
  return {Buffer(new llvm::AddrSpaceCastInst(memory, b.getPtrTy()), {-kernel_.shared_bytes, bytes}),
          shape};
}

void KernelWriter::Barrier() const {
  builder().CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, {}, {});
}

IrElement KernelWriter::ShuffleDown(const IrElement& element, ElementType type, int distance) {
  llvm::IRBuilderBase& b = builder();
  const unsigned width = std::max(BitWidth(type), 32);
  llvm::Value* bits = b.CreateZExt(ops().ToBits(element, type), b.getIntNTy(width));
  llvm::Value* moved = b.getIntN(width, 0);
  for (unsigned first = 0; first < width; first += 32) {
    llvm::Value* word =
        b.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_down_i32, {},
                          {b.getInt32(-1), b.CreateTrunc(b.CreateLShr(bits, first), b.getInt32Ty()),
                           b.getInt32(distance), b.getInt32(kWarpSize - 1)});
    moved = b.CreateOr(b.CreateShl(b.CreateZExt(word, bits->getType()), first), moved);
  }
  return ops().FromBits(b.CreateTrunc(moved, b.getIntNTy(BitWidth(type))), type);
}

void KernelWriter::IfBelow(const Affine& value, int64_t limit,
                           absl::FunctionRef<void(const Affine&)> emit) {
  if (value.max < limit) return emit(value);
  llvm::Value* number = nest_.ValueOf(value);
  nest_.If(builder().CreateICmpULT(number, builder().getInt64(limit), "in_bounds"),
           [&] { emit(nest_.Opaque(number, limit - 1, nest_.depth())); });
}

std::pair<Affine, Affine> KernelWriter::Split(const Affine& value, int64_t divisor) {
  const Affine quotient = nest_.Divide(value, divisor);
  return {quotient, (value - quotient * divisor).Within(0, divisor - 1)};
}

ProgramWriter::ProgramWriter(const codegen::SliceMap& slice_map, const BufferPlan& plan,
                             const CodeOptions& options, llvm::Module& code)
    : slice_map_(slice_map), options_(options), code_(code) {
  for (const BufferPlan::Allocation& allocation : plan.allocations)
    program_.offsets.push_back(Scratch(allocation.size).offset);
  scratch_start_ = scratch_end_;
}

Region ProgramWriter::RegionOf(Position position) const {
  const BufferPlan::Slice* slice = slice_map_.SliceOf(position);
  return slice ? Region{program_.offsets[slice->allocation] + slice->offset,
                        position.shape().byte_size()}
               : Region{};
}

Region ProgramWriter::Scratch(int64_t bytes) {
  // What cuBLAS and cuDNN want for their fastest kernels.
  constexpr int64_t kAlignment = 256;
  const Region region{scratch_end_, bytes};
  scratch_end_ += Aligned(bytes, kAlignment);
  program_.arena_bytes = std::max(program_.arena_bytes, scratch_end_);
  return region;
}

Step ProgramWriter::AddKernel(const Instruction& op, int64_t blocks, int threads,
                              absl::FunctionRef<void(KernelWriter&)> emit) {
  Kernel kernel{absl::StrCat("k", program_.kernels.size(), "_", op.name),
                std::min<int64_t>(blocks, std::numeric_limits<int32_t>::max()), threads};
  absl::c_replace_if(kernel.name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  llvm::IRBuilder<> b(code_.getContext());
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty()},
                              /*isVarArg=*/false),
      llvm::Function::ExternalLinkage, kernel.name, code_);
  function->setDoesNotThrow();
  function->setConvergent();
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  llvm::BasicBlock* first = llvm::BasicBlock::Create(b.getContext(), "", function);
  b.CreateBr(first);
  b.SetInsertPoint(first);
  KernelWriter writer(*this, kernel, b);
  emit(writer);
  b.CreateRetVoid();
  program_.kernels.push_back(std::move(kernel));
  return {.index = static_cast<int>(program_.kernels.size()) - 1};
}

Step ProgramWriter::AddThreads(const Instruction& op, int64_t count,
                               absl::FunctionRef<void(KernelWriter&, const Affine&)> emit) {
  const int threads = static_cast<int>(std::min<int64_t>(count, kBlockThreads));
  return AddKernel(op, CeilDiv(count, threads), threads, [&](KernelWriter& kernel) {
    kernel.IfBelow(kernel.block() * threads + kernel.thread(), count,
                   [&](const Affine& number) { emit(kernel, number); });
  });
}

}  // namespace hlov::gpu
