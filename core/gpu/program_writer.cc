#include "hlov/core/gpu/program_writer.h"

#include <absl/strings/ascii.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace hlov::gpu {
namespace {

// A PTX identifier.
std::string KernelName(size_t number, absl::string_view purpose) {
  std::string name = absl::StrCat("k", number, "_", purpose);
  absl::c_replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

// It takes the arena and the two numbers of its launch.
llvm::Function* NewKernelFunction(llvm::IRBuilderBase& b, const std::string& name,
                                  llvm::Module& code) {
  llvm::FunctionType* type = llvm::FunctionType::get(
      b.getVoidTy(), {b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty()}, /*isVarArg=*/false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, code);
  function->setDoesNotThrow();
  function->setConvergent();
  return function;
}

}  // namespace

ProgramWriter::ProgramWriter(const codegen::SliceMap& slices, const CodeOptions& options,
                             llvm::Module& code)
    : slices_(slices), options_(options), code_(code) {
  const std::vector<BufferPlan::Allocation>& allocations = slices.plan().allocations;
  program_.address_table = AllocateScratch(std::ssize(allocations) * kAddressBytes);
  for (int i = 0; i < std::ssize(allocations); ++i) {
    const BufferPlan::Allocation& allocation = allocations[i];
    program_.allocations.push_back(allocation.is_argument_or_result()
                                       ? Region{.size = allocation.size, .base = i}
                                       : AllocateScratch(allocation.size));
  }
  scratch_start_ = arena_top_;
}

Region ProgramWriter::RegionOf(Position position) const {
  const BufferPlan::Slice* slice = slices_.SliceOf(position);
  if (!slice) return {};
  Region region = program_.allocations[slice->allocation];
  region.offset += slice->offset;
  region.size = position.shape().byte_size();
  return region;
}

Region ProgramWriter::AllocateScratch(int64_t bytes) {
  const Region region{.offset = arena_top_, .size = bytes};
  arena_top_ += CeilDiv(bytes, kArenaAlignment) * kArenaAlignment;
  program_.arena_bytes = std::max(program_.arena_bytes, arena_top_);
  return region;
}

Step ProgramWriter::AddKernel(absl::string_view name, int64_t blocks, int threads,
                              absl::FunctionRef<void(KernelWriter&)> emit) {
  const size_t number = program_.kernels.size();
  Kernel kernel{.name = KernelName(number, name), .blocks = blocks, .threads = threads};
  llvm::IRBuilder<> b(code_.getContext());
  llvm::Function* function = NewKernelFunction(b, kernel.name, code_);
  // The entry block is kept for variables and the addresses of buffers.
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  llvm::BasicBlock* first = llvm::BasicBlock::Create(b.getContext(), "", function);
  b.CreateBr(first);
  b.SetInsertPoint(first);
  KernelWriter writer(*this, kernel, b);
  emit(writer);
  b.CreateRetVoid();
  HLOV_CHECK(kernel.shared_bytes <= kMaxSharedBytes);
  thread_steps_.push_back(std::max(writer.nest().trips(), 1.0));
  program_.kernels.push_back(std::move(kernel));
  return {.kind = Step::Kind::kLaunch, .index = static_cast<int>(number)};
}

Step ProgramWriter::AddThreads(const Instruction& op, int64_t count,
                               absl::FunctionRef<void(KernelWriter&, const Affine&)> emit) {
  const int threads = static_cast<int>(std::min<int64_t>(count, kBlockThreads));
  return AddKernel(op.name, CeilDiv(count, threads), threads, [&](KernelWriter& kernel) {
    kernel.IfBelow(kernel.block() * threads + kernel.thread(), count,
                   [&](const Affine& number) { emit(kernel, number); });
  });
}

Step ProgramWriter::AddThreadPerElement(
    const Instruction& op, const Shape& shape,
    absl::FunctionRef<void(KernelWriter&, const Coordinates&)> emit) {
  return AddThreads(op, shape.element_count(), [&](KernelWriter& kernel, const Affine& offset) {
    emit(kernel, kernel.indices().Delinearize(offset, shape.dimensions(), shape.minor_to_major()));
  });
}

Step ProgramWriter::AddLibraryCall(const CallSpec& spec, absl::Span<const Region> reads,
                                   absl::Span<const Region> writes) {
  Step step{.kind = Step::Kind::kLibrary,
            .index = static_cast<int>(program_.routines.size()),
            .numbers = {std::ssize(reads)},
            .regions = {reads.begin(), reads.end()}};
  absl::c_copy(writes, std::back_inserter(step.regions));
  program_.routines.push_back(spec);
  return step;
}

}  // namespace hlov::gpu
