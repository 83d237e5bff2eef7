#include "hlov/core/gpu/merging/steps_in_kernel.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/gpu/merging/kernel_parts.h"

namespace hlov::gpu {

using llvm::Value;

void StepsInKernel::Barrier() {
  if (grid_counter_) {
    kernel_.GridBarrier(*grid_counter_, kernel_.LaunchNumber(0));
  } else {
    kernel_.Barrier();
  }
}

// Every thread reads it, before any may write over it.
Value* StepsInKernel::LoadSelector(Region region) {
  llvm::IRBuilderBase& b = kernel_.builder();
  const IrArray bytes = kernel_.GlobalArray(region, Shape::Array(ElementType::kU8, {region.size}));
  Value* selector =
      b.CreateAlignedLoad(b.getIntNTy(8 * region.size), bytes.address, llvm::Align(region.size));
  Barrier();
  return selector;
}

void StepsInKernel::EmitBranch(const Step& branch) {
  llvm::IRBuilderBase& b = kernel_.builder();
  Value* selector = LoadSelector(branch.regions[0]);
  const bool is_pred = branch.regions[0].size == 1;
  // Unsigned, so that a negative index picks the last branch, as one past the end does.
  Value* chosen = is_pred ? b.CreateZExt(b.CreateIsNull(selector), b.getInt32Ty())
                          : b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, selector,
                                                    b.getInt32(branch.sequences.size() - 1));
  for (size_t i = 0; i < branch.sequences.size(); ++i)
    kernel_.nest().If(b.CreateICmpEQ(chosen, b.getInt32(i)), [&] { Emit(branch.sequences[i]); });
}

void StepsInKernel::EmitLaunch(const Step& launch) {
  const int64_t blocks = program_.program().kernels[launch.index].blocks;
  // The blocks that one block runs now share their shared memory.
  const bool waits_after_each = program_.program().kernels[launch.index].shared_bytes > 0;
  const auto emit_block = [&](const Affine& block) {
    EmitAsPart(program_, launch, block, kernel_);
    if (waits_after_each) kernel_.Barrier();
  };
  if (!grid_counter_) {
    kernel_.nest().For(blocks, emit_block);
    if (!waits_after_each) Barrier();
    return;
  }
  llvm::IRBuilderBase& b = kernel_.builder();
  codegen::IndexEmitter& indices = kernel_.indices();
  Value* grid = b.CreateTrunc(kernel_.LaunchNumber(0), b.getInt32Ty());
  Value* last_round = b.CreateUDiv(b.getInt32(blocks - 1), grid);
  Value* rounds = b.CreateZExt(b.CreateAdd(last_round, b.getInt32(1)), b.getInt64Ty());
  kernel_.nest().ForRange(b.getInt64(0), rounds, blocks, [&](const Affine& round) {
    Value* skipped = b.CreateMul(indices.ValueOf(round), kernel_.LaunchNumber(0));
    Value* block = b.CreateAdd(skipped, indices.ValueOf(kernel_.block()));
    kernel_.nest().If(b.CreateICmpULT(block, b.getInt64(blocks)),
                      [&] { emit_block(indices.FromValue(block, blocks - 1)); });
  });
  Barrier();
}

bool StepsInKernel::NeedsOneBlock(const Step& step) const {
  if (step.kind == Step::Kind::kLaunch) return program_.program().kernels[step.index].blocks == 1;
  return absl::c_all_of(step.sequences, [&](const Steps& sequence) {
    return absl::c_all_of(sequence, [&](const Step& inner) { return NeedsOneBlock(inner); });
  });
}

void StepsInKernel::Emit(absl::Span<const Step> steps) {
  while (!steps.empty()) {
    // In a grid, a run of such steps is left to its first block, whose barriers cost far less.
    size_t small = 0;
    while (grid_counter_ && small < steps.size() && NeedsOneBlock(steps[small])) ++small;
    if (small > 0) {
      StepsInKernel first_block(program_, kernel_, /*grid_counter=*/std::nullopt);
      kernel_.IfZero(kernel_.block(), [&] { first_block.Emit(steps.first(small)); });
      Barrier();
      steps.remove_prefix(small);
      continue;
    }
    const Step& step = steps.front();
    if (step.kind == Step::Kind::kRepeat) {
      kernel_.nest().For(step.numbers[0], [&](const Affine&) { Emit(step.sequences[0]); });
    } else if (step.kind == Step::Kind::kBranch) {
      EmitBranch(step);
    } else {
      EmitLaunch(step);
    }
    steps.remove_prefix(1);
  }
}

void StepsInKernel::EmitTrips(const Step& loop, int64_t trips, Region flag) {
  llvm::IRBuilderBase& b = kernel_.builder();
  llvm::Function* function = b.GetInsertBlock()->getParent();
  llvm::BasicBlock* done = llvm::BasicBlock::Create(b.getContext(), "", function);
  kernel_.nest().For(trips, [&](const Affine&) {
    Emit(loop.sequences[0]);
    Value* goes_on = LoadSelector(loop.regions[0]);
    Value* address = kernel_.GlobalArray(flag, Shape::Array(ElementType::kU8, {1})).address;
    kernel_.IfZero(kernel_.block() + kernel_.thread(),
                   [&] { b.CreateAlignedStore(goes_on, address, llvm::Align(1)); });
    llvm::BasicBlock* body = llvm::BasicBlock::Create(b.getContext(), "", function);
    b.CreateCondBr(b.CreateIsNotNull(goes_on), body, done);
    b.SetInsertPoint(body);
    Emit(loop.sequences[1]);
  });
  b.CreateBr(done);
  b.SetInsertPoint(done);
}

}  // namespace hlov::gpu
