#include "hlov/core/cpu/kernel_emitter.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/cpu/product_kernel.h"

namespace hlov::cpu {
namespace {

using codegen::Affine;
using llvm::Value;

// Before AVX-512, a masked store costs many times as much as a plain one.
codegen::TailStrategy TailStrategyFor(const codegen::EmitOptions& options) {
  return options.vector_lanes < kAvx512Lanes ? codegen::TailStrategy::kSeparateTail
                                             : codegen::TailStrategy::kMaskEveryVector;
}

void EmitTile(llvm::IRBuilderBase& b, Instruction& fusion, const StagedPlan& plan,
              const codegen::EmitOptions& options, const KernelMemory& memory, Value* tile) {
  const auto in_scratch = [&](Value* offset) {
    return b.CreateGEP(b.getInt8Ty(), memory.scratch, offset);
  };
  absl::flat_hash_map<Position, codegen::IrArray> arrays;
  for (Instruction* parameter : fusion.callee()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
      const Position outside{fusion.operand(parameter->parameter_number), leaf};
      arrays[{parameter, leaf}] = memory.array_of(outside);
    }
  }
  std::vector<int> leaves_to_copy;
  for (int leaf = 0; leaf < fusion.shape.leaf_count(); ++leaf) {
    const Position source = SourceOfBytes({fusion.callee()->root(), leaf});
    const bool is_new = arrays.emplace(source, memory.array_of({&fusion, leaf})).second;
    if (!is_new) leaves_to_copy.push_back(leaf);
  }
  // A stage indexes the whole array, so it gets the address at which that would have to start for
  // this tile to fall on the scratch memory.
  for (const KernelPlan& stage : plan.stages) {
    for (int leaf = 0; leaf < stage.op->shape.leaf_count(); ++leaf) {
      const Position array{stage.op, leaf};
      if (arrays.contains(array)) continue;
      Value* skipped = b.CreateMul(tile, b.getInt64(array.shape().byte_size() / plan.tiles));
      arrays[array].address = in_scratch(b.CreateSub(b.getInt64(plan.offsets.at(array)), skipped));
    }
  }

  const auto array_of = [&](Position position) {
    codegen::IrArray array = arrays.at(SourceOfBytes(position));
    array.shape = position.shape();
    return array;
  };
  for (const KernelPlan& stage : plan.stages) {
    Value* scratch =
        stage.scratch_bytes > 0 ? in_scratch(b.getInt64(plan.offset_of_stages)) : nullptr;
    Value* pieces = b.getInt64(stage.pieces / plan.tiles);
    Value* begin = b.CreateMul(tile, pieces);
    EmitPieces(b, stage, options, {array_of, scratch}, begin, b.CreateAdd(begin, pieces));
  }
  // A plan with such outputs has one tile.
  for (const int leaf : leaves_to_copy) {
    const codegen::IrArray output = memory.array_of({&fusion, leaf});
    b.CreateMemCpy(output.address, llvm::Align(1),
                   array_of({fusion.callee()->root(), leaf}).address, llvm::Align(1),
                   output.shape.byte_size());
  }
}

}  // namespace

void EmitPieces(llvm::IRBuilderBase& builder, const KernelPlan& plan,
                const codegen::EmitOptions& options, const KernelMemory& memory, Value* begin,
                Value* end) {
  codegen::LoopNest nest(builder, TailStrategyFor(options));
  const auto for_each_piece = [&](codegen::LoopNest::Body emit) {
    nest.ForRange(begin, end, plan.pieces, emit);
  };
  if (const auto* staged = std::get_if<StagedPlan>(&plan.form)) {
    for_each_piece([&](const Affine& tile) {
      EmitTile(builder, *plan.op, *staged, options, memory, nest.indices().ValueOf(tile));
    });
  } else if (const auto* product = std::get_if<ProductPlan>(&plan.form)) {
    codegen::KernelBody body(nest, *plan.op, options, memory.array_of);
    for_each_piece(
        [&](const Affine& piece) { EmitProductPiece(body, *plan.op, *product, memory, piece); });
  } else if (const auto* transpose = std::get_if<TransposePlan>(&plan.form)) {
    for_each_piece([&](const Affine& piece) {
      EmitTransposePiece(nest, *plan.op, *transpose, options, memory, piece);
    });
  } else {
    const auto& loops = std::get<LoopPlan>(plan.form);
    codegen::KernelBody body(nest, *plan.op, loops.options, memory.array_of);
    for_each_piece([&](const Affine& piece) { EmitLoopPiece(body, loops, piece); });
  }
}

}  // namespace hlov::cpu
