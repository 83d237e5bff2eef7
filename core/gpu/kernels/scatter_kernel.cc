// Scatter and select-and-scatter: a thread for each update, with atomics where updates may meet.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/scatter_emitter.h"
#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

using codegen::ScatterEmitter;
using codegen::ScatterUpdate;
using llvm::Value;

constexpr llvm::AtomicOrdering kRelaxed = llvm::AtomicOrdering::Monotonic;
constexpr int kMinAtomicAddBits = 32;
constexpr int kMaxAtomicBits = 64;

// True if no two updates can go to one element.
bool UpdatesAreDisjoint(const Instruction& root) {
  if (root.Is(Opcode::kScatter)) {
    const IntList& sizes = codegen::ScatterUpdatesShape(root).dimensions();
    const int64_t windows = Product(Pick(sizes, IndexedWindows(root).batch));
    return root[attr::kUniqueIndices] || windows == 1;
  }
  return absl::c_all_of(root[attr::kWindow], [](const WindowDimension& d) {
    return (d.size - 1) * d.window_dilation < d.stride;
  });
}

// True if the GPU's own addition does what the combiner does, on each part of a complex number.
bool IsAtomicAdd(const Computation& combiner, ElementType type) {
  const Instruction& root = *combiner.root();
  return root.Is(Opcode::kAdd) && absl::c_is_permutation(root.operands, combiner.parameters()) &&
         BitWidth(type) >= kMinAtomicAddBits;
}

// An atomic covers one element of one array, and leaves the order of float sums open.
bool MayUseAtomics(const Instruction& op, const Instruction& root, const CodeOptions& options) {
  const ElementType type = op.shape.leaf(0).type();
  if (op.shape.leaf_count() > 1) return false;
  if (BitWidth(type) > kMaxAtomicBits && !IsAtomicAdd(*root.callees.back(), type)) return false;
  return !options.strict_float || !IsInexact(type);
}

// Replaces the word at `address` by `compute(word)`. The first try guesses zero, and learns the
// word if that is wrong.
void EmitCompareAndSwapLoop(llvm::IRBuilderBase& b, Value* address, llvm::Type* word,
                            llvm::Align alignment, absl::FunctionRef<Value*(Value*)> compute) {
  llvm::BasicBlock* preheader = b.GetInsertBlock();
  llvm::Function* function = preheader->getParent();
  llvm::BasicBlock* retry = llvm::BasicBlock::Create(b.getContext(), "", function);
  b.CreateBr(retry);

  b.SetInsertPoint(retry);
  llvm::PHINode* expected = b.CreatePHI(word, /*NumReservedValues=*/2);
  expected->addIncoming(llvm::Constant::getNullValue(word), preheader);
  Value* desired = compute(expected);
  Value* outcome = b.CreateAtomicCmpXchg(address, expected, desired, alignment, kRelaxed, kRelaxed);
  Value* found = b.CreateExtractValue(outcome, 0);
  Value* succeeded = b.CreateExtractValue(outcome, 1);
  expected->addIncoming(found, b.GetInsertBlock());

  llvm::BasicBlock* exit = llvm::BasicBlock::Create(b.getContext(), "", function);
  b.CreateCondBr(succeeded, exit, retry);
  b.SetInsertPoint(exit);
}

void ApplyAtomically(codegen::ElementEmitter& emitter, const ScatterUpdate& update) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  const IrArray& array = update.arrays.front();
  const IrElement& value = update.values.front();
  const ElementType type = array.shape.type();
  llvm::Type* word = b.getIntNTy(8 * ByteWidth(type));
  const llvm::Align alignment(ByteWidth(type));
  const Affine offset = codegen::Linearize(update.target.coordinates, array.shape.dimensions(),
                                           array.shape.minor_to_major());
  Value* address = b.CreateGEP(word, array.address, emitter.nest().indices().ValueOf(offset));
  if (IsAtomicAdd(update.combiner, type)) {
    const auto add = IsInexact(type) ? llvm::AtomicRMWInst::FAdd : llvm::AtomicRMWInst::Add;
    const llvm::Align part(ByteWidth(ComponentType(type)));
    b.CreateAtomicRMW(add, address, value.value, part, kRelaxed);
    if (IsComplex(type)) {
      Value* second_part = b.CreateConstGEP1_64(value.value->getType(), address, 1);
      b.CreateAtomicRMW(add, second_part, value.imaginary, part, kRelaxed);
    }
    return;
  }
  EmitCompareAndSwapLoop(b, address, word, alignment, [&](Value* old_bits) {
    const IrElement old = codegen::FromBits(b, old_bits, type);
    const IrElement combined = emitter.EmitCall(update.combiner, {old, value}).front();
    return b.CreateZExt(codegen::ToBits(b, combined, type), word);
  });
}

}  // namespace

Steps EmitScatter(ProgramWriter& program, Instruction& op) {
  const Instruction& root = codegen::RootOf(op);
  const bool needs_atomics = !UpdatesAreDisjoint(root);
  if (needs_atomics && !MayUseAtomics(op, root, program.options())) {
    const auto emit_all = [&](KernelWriter& kernel, const Affine&) {
      codegen::KernelBody body = kernel.NewBody(op);
      ScatterEmitter(body).EmitSequentially();
    };
    return {program.AddThreads(op, /*count=*/1, emit_all)};
  }

  Steps steps;
  if (root.Is(Opcode::kSelectAndScatter)) {
    const auto emit_initial_value = [&](KernelWriter& kernel, const Affine& offset) {
      codegen::KernelBody body = kernel.NewBody(op);
      ScatterEmitter(body).EmitInitialValue(offset);
    };
    steps.push_back(program.AddThreads(op, op.shape.element_count(), emit_initial_value));
  }

  const Shape& updates = codegen::ScatterUpdatesShape(root);
  if (updates.element_count() == 0) return steps;
  const auto emit_update = [&](KernelWriter& kernel, const Coordinates& at) {
    codegen::KernelBody body = kernel.NewBody(op);
    ScatterEmitter scatter(body);
    scatter.EmitUpdate(at, [&](const ScatterUpdate& update) {
      if (needs_atomics) {
        ApplyAtomically(body.emitter(), update);
      } else {
        scatter.ApplyWithoutAtomics(update);
      }
    });
  };
  steps.push_back(program.AddThreadPerElement(op, updates, emit_update));
  return steps;
}

}  // namespace hlov::gpu
