#include "hlov/core/gpu/merging/kernel_parts.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "hlov/core/gpu/accesses.h"

namespace hlov::gpu {
namespace {

llvm::Intrinsic::ID IntrinsicOf(const llvm::Instruction& op) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
  return call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
}

bool AnyOverlap(const std::set<Region>& some, const std::set<Region>& others) {
  return absl::c_any_of(some, [&](const Region& region) {
    return absl::c_any_of(others, [&](const Region& other) { return region.Overlaps(other); });
  });
}

// What takes the place of a kernel's surroundings.
struct Surroundings {
  llvm::Value* block;
  llvm::Value* thread;
  llvm::BasicBlock* entry;
  llvm::BasicBlock* exit;
  int64_t shared_bytes_in_use;
};

void Adapt(llvm::Instruction& op, const Surroundings& to) {
  const llvm::Intrinsic::ID intrinsic = IntrinsicOf(op);
  const bool is_block = intrinsic == llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x;
  const auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastInst>(&op);
  if (is_block || intrinsic == llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x) {
    op.replaceAllUsesWith(is_block ? to.block : to.thread);
    op.eraseFromParent();
  } else if (llvm::isa<llvm::ReturnInst>(op)) {
    llvm::IRBuilder<>(&op).CreateBr(to.exit);
    op.eraseFromParent();
  } else if (llvm::isa<llvm::AllocaInst>(op)) {
    op.moveBefore(to.entry->getTerminator());
  } else if (cast && cast->getSrcAddressSpace() == kSharedAddressSpace) {
    Region region = RegionOfBuffer(op);
    region.offset -= to.shared_bytes_in_use;
    MarkAsBuffer(op, region);
  }
}

void Renumber(Steps& steps, Program& program, std::vector<Kernel>& kept,
              absl::flat_hash_map<int, int>& numbers) {
  for (Step& step : steps) {
    for (Steps& sequence : step.sequences) Renumber(sequence, program, kept, numbers);
    if (step.kind != Step::Kind::kLaunch) continue;
    const auto [number, is_new] = numbers.try_emplace(step.index, kept.size());
    if (is_new) kept.push_back(std::move(program.kernels[step.index]));
    step.index = number->second;
  }
}

}  // namespace

void Footprint::Add(const Footprint& other) {
  reads.insert(other.reads.begin(), other.reads.end());
  writes.insert(other.writes.begin(), other.writes.end());
}

bool Footprint::ConflictsWith(const Footprint& other) const {
  return AnyOverlap(writes, other.reads) || AnyOverlap(reads, other.writes) ||
         AnyOverlap(writes, other.writes);
}

absl::StatusOr<std::vector<Footprint>> FootprintsOf(const Program& program, llvm::Module& code) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<MemoryAccess> accesses, ListAccesses(code));
  absl::flat_hash_map<const llvm::Function*, Footprint> by_function;
  for (const MemoryAccess& access : accesses) {
    const Region region = RegionOfBuffer(*access.buffer);
    const bool is_shared = region.offset < 0;
    if (is_shared) continue;
    Footprint& footprint = by_function[access.instruction->getFunction()];
    (access.writes ? footprint.writes : footprint.reads).insert(region);
  }
  std::vector<Footprint> footprints;
  footprints.reserve(program.kernels.size());
  for (const Kernel& kernel : program.kernels)
    footprints.push_back(std::move(by_function[code.getFunction(kernel.name)]));
  return footprints;
}

bool Synchronizes(const llvm::Function& kernel) {
  return llvm::any_of(llvm::instructions(kernel), [](const llvm::Instruction& op) {
    return IntrinsicOf(op) == llvm::Intrinsic::nvvm_barrier0 ||
           IntrinsicOf(op) == llvm::Intrinsic::nvvm_shfl_sync_down_i32;
  });
}

void EmitAsPart(ProgramWriter& program, const Step& launch, const Affine& block,
                KernelWriter& whole) {
  const Kernel& kernel = program.program().kernels[launch.index];
  llvm::Function& part = *program.code().getFunction(kernel.name);
  llvm::IRBuilderBase& b = whole.builder();
  llvm::Function& function = *b.GetInsertBlock()->getParent();
  whole.IfBelow(whole.thread(), kernel.threads, [&](const Affine& thread) {
    const Surroundings surroundings{
        .block = b.CreateTrunc(whole.indices().ValueOf(block), b.getInt32Ty()),
        .thread = b.CreateTrunc(whole.indices().ValueOf(thread), b.getInt32Ty()),
        .entry = &function.getEntryBlock(),
        .exit = llvm::BasicBlock::Create(b.getContext(), "", &function),
        .shared_bytes_in_use = whole.ReserveSharedBytes(kernel.shared_bytes)};
    for (llvm::Instruction& op : llvm::make_early_inc_range(llvm::instructions(part)))
      Adapt(op, surroundings);
    part.getArg(0)->replaceAllUsesWith(function.getArg(0));
    part.getArg(1)->replaceAllUsesWith(b.getInt64(launch.numbers[0]));
    part.getArg(2)->replaceAllUsesWith(b.getInt64(launch.numbers[1]));
    b.CreateBr(&part.getEntryBlock());
    function.splice(surroundings.exit->getIterator(), &part);
    b.SetInsertPoint(surroundings.exit);
  });
  part.eraseFromParent();
}

void RemoveUnusedKernels(Program& program) {
  std::vector<Kernel> kept;
  absl::flat_hash_map<int, int> numbers;
  Renumber(program.steps, program, kept, numbers);
  program.kernels = std::move(kept);
}

}  // namespace hlov::gpu
