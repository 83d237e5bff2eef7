// A staged fusion (core/analysis/stages.h) as one kernel, with a block for each tile.
//
// For example, a softmax of f32[512,256] has 128 tiles of four rows. A block's four teams find the
// rows' maxima, all its threads then put the exponentials in shared memory, the teams sum those,
// and all threads divide. A barrier follows each stage.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/analysis/stages.h"
#include "hlov/core/codegen/kernel_checks.h"
#include "hlov/core/gpu/kernels.h"
#include "hlov/core/ir/divisors.h"

namespace hlov::gpu {
namespace {

// Four f32 for each thread.
constexpr int64_t kWantedTileBytes = int64_t{16} * kBlockThreads;
// The rest of a block's is left for the teams of reductions.
constexpr int64_t kSharedBytesForTiles = 32 << 10;

int64_t ChooseTiles(const StagedFusion& fusion, const CodeOptions& options) {
  int64_t largest_array = 0;
  for (const Instruction* stage : fusion.stages)
    largest_array = std::max(largest_array, LargestArray(*stage));
  // A low `min_parallel_work` gives even small arrays several tiles.
  const int64_t tile_bytes = std::clamp<int64_t>(options.min_parallel_work, 1, kWantedTileBytes);
  const IntList counts = AscendingDivisors(fusion.most_tiles);
  const auto enough = absl::c_lower_bound(counts, largest_array / tile_bytes);
  return enough == counts.end() ? counts.back() : *enough;
}

// Gives the leaves of the result that no stage writes, since they are a parameter or repeat
// another.
std::vector<int> BindArrays(ProgramWriter& program, KernelWriter& kernel, Instruction& fusion,
                            const StagedFusion& parts, int64_t tiles) {
  for (Instruction* parameter : fusion.callee()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
      const Position outside{fusion.operand(parameter->parameter_number), leaf};
      kernel.Bind({parameter, leaf}, kernel.GlobalArray(outside).address);
    }
  }
  std::vector<int> leaves_to_copy;
  for (int leaf = 0; leaf < fusion.shape.leaf_count(); ++leaf) {
    const Position source = SourceOfBytes({fusion.callee()->root(), leaf});
    const bool is_new = kernel.Bind(source, kernel.GlobalArray({&fusion, leaf}).address);
    if (!is_new) leaves_to_copy.push_back(leaf);
  }
  int64_t shared_bytes = 0;
  for (const Position array : parts.inner_arrays) {
    const Shape& shape = array.shape();
    const int64_t bytes = shape.byte_size() / tiles;
    if (shared_bytes + bytes > kSharedBytesForTiles) {
      const Region whole = program.AllocateScratch(shape.byte_size());
      kernel.Bind(array, kernel.GlobalArray(whole, shape).address);
      continue;
    }
    shared_bytes += bytes;
    // A stage indexes the whole array, so it gets the address at which that would have to start.
    llvm::IRBuilderBase& b = kernel.builder();
    const IrArray tile = kernel.NewSharedArray(Shape::Array(ElementType::kU8, {bytes}));
    llvm::Value* skipped = kernel.indices().ValueOf(kernel.block() * bytes);
    kernel.Bind(array, b.CreateGEP(b.getInt8Ty(), tile.address, b.CreateNeg(skipped)));
  }
  return leaves_to_copy;
}

// A fusion with such an output has one tile.
void CopyOutput(KernelWriter& kernel, Instruction& fusion, int leaf) {
  const int64_t bytes = fusion.shape.leaf(leaf).byte_size();
  const Shape shape = Shape::Array(ElementType::kU8, {bytes});
  const IrArray from{.address = kernel.GlobalArray({fusion.callee()->root(), leaf}).address,
                     .shape = shape};
  const IrArray to{.address = kernel.GlobalArray({&fusion, leaf}).address, .shape = shape};
  kernel.nest().For(CeilDiv(bytes, kBlockThreads), [&](const Affine& round) {
    kernel.IfBelow(round * kBlockThreads + kernel.thread(), bytes,
                   [&](const Affine& i) { kernel.Store(to, {i}, kernel.Load(from, {i})); });
  });
}

void EmitTileOfLoop(KernelWriter& kernel, Instruction& stage, int64_t tiles) {
  const Shape& shape = stage.shape.leaf(0);
  const int64_t elements = shape.element_count() / tiles;
  kernel.nest().For(CeilDiv(elements, kBlockThreads), [&](const Affine& round) {
    kernel.IfBelow(round * kBlockThreads + kernel.thread(), elements, [&](const Affine& in_tile) {
      const Affine offset = kernel.block() * elements + in_tile;
      kernel.NewBody(stage).EmitElement(
          kernel.indices().Delinearize(offset, shape.dimensions(), shape.minor_to_major()));
    });
  });
  kernel.Barrier();
}

}  // namespace

absl::StatusOr<Steps> EmitStages(ProgramWriter& program, Instruction& fusion) {
  const StagedFusion parts(fusion, /*tiling=*/{});
  for (Instruction* stage : parts.stages) HLOV_RETURN_IF_ERROR(codegen::CheckKernel(*stage));
  const int64_t tiles = ChooseTiles(parts, program.options());
  const auto emit = [&](KernelWriter& kernel) {
    const std::vector<int> leaves_to_copy = BindArrays(program, kernel, fusion, parts, tiles);
    for (Instruction* stage : parts.stages) {
      if (!EmitTileOfReduction(program, kernel, *stage, tiles))
        EmitTileOfLoop(kernel, *stage, tiles);
    }
    for (const int leaf : leaves_to_copy) CopyOutput(kernel, fusion, leaf);
  };
  return Steps{program.AddKernel(fusion.name, tiles, kBlockThreads, emit)};
}

}  // namespace hlov::gpu
