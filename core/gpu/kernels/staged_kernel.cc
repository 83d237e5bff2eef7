// A staged fusion (core/analysis/stages.h) as one kernel, with a block for each tile.
//
// For example, a softmax of f32[512,256] has 128 tiles of four rows. A block's four teams find the
// rows' maxima, all its threads then put the exponentials in shared memory, the teams sum those,
// and all threads divide. A barrier follows each stage.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/analysis/stages.h"
#include "hlov/core/codegen/kernel_checks.h"
#include "hlov/core/gpu/kernels/kernels.h"
#include "hlov/core/ir/divisors.h"

namespace hlov::gpu {
namespace {

// Four f32 for each thread.
constexpr int64_t kWantedTileBytes = int64_t{16} * kBlockThreads;
// A reduce in teams takes up to this for each array: a c128 for each warp.
constexpr int64_t kSharedBytesOfTeams = int64_t{16} * kBlockThreads / kWarpSize;
// Each array's size is rounded up to this.
constexpr int64_t kSharedAlignment = 16;

int64_t ChooseTiles(const StagedFusion& fusion, const CodeOptions& options) {
  int64_t largest_array = 0;
  for (const Instruction* stage : fusion.stages)
    largest_array = std::max(largest_array, LargestArray(*stage));
  // A low `min_parallel_work` gives even small arrays several tiles. A block for each element would
  // take the simulator minutes.
  constexpr int64_t kTilesOfSmallArray = 8;
  const int64_t small_tile =
      std::max(options.min_parallel_work, largest_array / kTilesOfSmallArray);
  const int64_t tile_bytes = std::clamp<int64_t>(small_tile, 1, kWantedTileBytes);
  const IntList counts = AscendingDivisors(fusion.most_tiles);
  const auto enough = absl::c_lower_bound(counts, largest_array / tile_bytes);
  return enough == counts.end() ? counts.back() : *enough;
}

// An array takes over the memory of an earlier one of its size that no later stage reads. That is
// shared memory while it lasts.
void BindInnerArrays(ProgramWriter& program, KernelWriter& kernel, const StagedFusion& parts,
                     int64_t tiles) {
  int64_t shared_bytes_left = kMaxSharedBytes;
  absl::flat_hash_map<Position, int> last_reader;
  for (Instruction* stage : parts.stages) {
    if (codegen::RootOf(*stage).Is(Opcode::kReduce))
      shared_bytes_left -= stage->shape.leaf_count() * kSharedBytesOfTeams;
    for (Instruction* operand : stage->operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
        last_reader[SourceOfBytes({operand, leaf})] = stage->index;
    }
  }
  const auto allocate = [&](const Shape& shape) {
    const int64_t bytes = shape.byte_size() / tiles;
    if (bytes + kSharedAlignment > shared_bytes_left)
      return kernel.GlobalArray(program.AllocateScratch(shape.byte_size()), shape).address;
    shared_bytes_left -= bytes + kSharedAlignment;
    // A stage indexes the whole array, so it gets the address at which that would have to start.
    llvm::IRBuilderBase& b = kernel.builder();
    const IrArray tile = kernel.NewSharedArray(Shape::Array(ElementType::kU8, {bytes}));
    llvm::Value* skipped = kernel.indices().ValueOf(kernel.block() * bytes);
    return b.CreateGEP(b.getInt8Ty(), tile.address, b.CreateNeg(skipped));
  };

  struct Slot {
    int64_t bytes;
    llvm::Value* address;
    int in_use_until = 0;
  };
  std::vector<Slot> slots;
  for (const Position array : parts.inner_arrays) {
    const int writer = array.instruction->index;
    const int64_t bytes = array.shape().byte_size();
    auto slot = absl::c_find_if(
        slots, [&](const Slot& each) { return each.bytes == bytes && each.in_use_until < writer; });
    if (slot == slots.end())
      slot = slots.insert(slot, {.bytes = bytes, .address = allocate(array.shape())});
    slot->in_use_until = std::max(writer, last_reader[array]);
    kernel.Bind(array, slot->address);
  }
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
  BindInnerArrays(program, kernel, parts, tiles);
  return leaves_to_copy;
}

// A fusion with such an output has one tile.
void CopyOutput(KernelWriter& kernel, Instruction& fusion, int leaf) {
  const int64_t bytes = fusion.shape.leaf(leaf).byte_size();
  const Shape shape = Shape::Array(ElementType::kU8, {bytes});
  const IrArray from{.address = kernel.GlobalArray({fusion.callee()->root(), leaf}).address,
                     .shape = shape};
  const IrArray to{.address = kernel.GlobalArray({&fusion, leaf}).address, .shape = shape};
  kernel.ForShare(bytes, [&](const Affine& i) { kernel.Store(to, {i}, kernel.Load(from, {i})); });
}

void EmitTileOfLoop(KernelWriter& kernel, Instruction& stage, int64_t tiles) {
  const Shape& shape = stage.shape.leaf(0);
  const int64_t elements = shape.element_count() / tiles;
  kernel.ForShare(elements, [&](const Affine& in_tile) {
    const Affine offset = kernel.block() * elements + in_tile;
    kernel.NewBody(stage).EmitElement(
        kernel.indices().Delinearize(offset, shape.dimensions(), shape.minor_to_major()));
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
