// Scatter and select-and-scatter: a thread for each update, with atomics where updates may meet.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/gpu/kernels.h"

namespace hlov::gpu {
namespace {

// An instruction of the GPU that does what the combiner does.
bool IsAtomicAdd(const Computation& combiner, ElementType type) {
  const Instruction& root = *combiner.root();
  return root.Is(Opcode::kAdd) && absl::c_is_permutation(root.operands, combiner.parameters()) &&
         BitWidth(type) >= 32 && !IsComplex(type);
}

void CombineAtomically(KernelWriter& kernel, codegen::KernelBody& body, const IrArray& array,
                       const codegen::GuardedIndex& target, const IrElement& value,
                       const Computation& combiner) {
  constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;
  llvm::IRBuilderBase& b = kernel.builder();
  const ElementType type = array.shape.type();
  llvm::Type* word = b.getIntNTy(8 * ByteWidth(type));
  const llvm::Align alignment(ByteWidth(type));
  llvm::Value* address =
      b.CreateGEP(word, array.address,
                  kernel.nest().ValueOf(kernel.nest().Linearize(
                      target.coordinates, array.shape.dimensions(), array.shape.minor_to_major())));
  if (IsAtomicAdd(combiner, type)) {
    b.CreateAtomicRMW(IsFloat(type) ? llvm::AtomicRMWInst::FAdd : llvm::AtomicRMWInst::Add, address,
                      value.value, alignment, kRelaxed);
    return;
  }
  // The first try guesses zero, and learns the element if that is wrong.
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* again = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateBr(again);
  b.SetInsertPoint(again);
  llvm::PHINode* guess = b.CreatePHI(word, 2);
  guess->addIncoming(llvm::Constant::getNullValue(word), before);
  const IrElement combined =
      body.emitter().Apply(combiner, {kernel.ops().FromBits(guess, type), value})[0];
  llvm::Value* outcome =
      b.CreateAtomicCmpXchg(address, guess, b.CreateZExt(kernel.ops().ToBits(combined, type), word),
                            alignment, kRelaxed, kRelaxed);
  guess->addIncoming(b.CreateExtractValue(outcome, 0), b.GetInsertBlock());
  llvm::BasicBlock* done = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateCondBr(b.CreateExtractValue(outcome, 1), done, again);
  b.SetInsertPoint(done);
}

bool UpdatesAreApart(const Instruction& root) {
  if (root.Is(Opcode::kScatter))
    return root[attr::kUniqueIndices] ||
           Product(Pick(root.operands.back()->shape.dimensions(), IndexedWindows(root).batch)) == 1;
  return absl::c_all_of(root[attr::kWindow], [](const WindowDimension& d) {
    return (d.size - 1) * d.window_dilation < d.stride;
  });
}

}  // namespace

Steps EmitScatter(ProgramWriter& program, Instruction& op) {
  const Instruction& root = codegen::RootOf(op);
  const ElementType type = op.shape.leaf(0).type();
  const bool apart = UpdatesAreApart(root);
  // An atomic covers one array and 64 bits, and leaves the order of float sums open.
  if (!apart && (op.shape.leaf_count() > 1 || BitWidth(type) > 64 ||
                 (program.options().strict_float && IsInexact(type))))
    return {program.AddThreads(
        op, 1, [&](KernelWriter& kernel, const Affine&) { kernel.Body(op).ScatterInOrder(); })};

  Steps steps;
  if (root.Is(Opcode::kSelectAndScatter))
    steps.push_back(program.AddThreads(
        op, op.shape.element_count(),
        [&](KernelWriter& kernel, const Affine& offset) { kernel.Body(op).Clear(offset); }));
  const Shape& updates =
      root.Is(Opcode::kScatter) ? root.operands.back()->shape : root.operand_shape(1);
  if (updates.element_count() == 0) return steps;
  steps.push_back(program.AddThreads(
      op, updates.element_count(), [&](KernelWriter& kernel, const Affine& offset) {
        codegen::KernelBody body = kernel.Body(op);
        body.ScatterOne(
            kernel.nest().Delinearize(offset, updates.dimensions(), updates.minor_to_major()),
            [&](absl::Span<const IrArray> arrays, const codegen::GuardedIndex& target,
                const IrElements& values, const Computation& combiner) {
              apart ? body.CombineAlone(arrays, target, values, combiner)
                    : CombineAtomically(kernel, body, arrays[0], target, values[0], combiner);
            });
      }));
  return steps;
}

}  // namespace hlov::gpu
