// The schedule of a tiled product, as data. product_form.h names the axes.
//
//   for each batch, block of rows and block of columns:       a piece, for any thread
//     for each block of the depth:
//       pack B's block into panels, each one tile wide        stays in the second-level cache
//       for each strip of the block's rows:
//         pack A's strip                                      stays in the first
//         for each tile of the strip: sums += A * B           in registers
//         after the last block of the depth, finish the strip's results
//
// Packing computes whatever is fused into an operand, and finishing whatever is fused after the
// product. An operand that is a plain matrix in memory may be read in place.
//
// Example: f32[512,256] times f32[256,1024], with 32 registers of 16 lanes. A tile is 6 rows by 4
// vectors, which takes 24 registers for sums. The depth is one block. A block of 512 columns of B
// fills half of a 1 MiB cache, so there are two pieces, and A is read in place.
#pragma once

#include "hlov/core/cpu/tuning.h"

namespace hlov::cpu {

enum class Packing : uint8_t {
  kInPlace,
  // It is read with lanes along the depth. B is then transposed.
  kAlongDepth,
  // It is read with lanes along its rows or columns.
  kAcrossDepth,
};

struct OperandPlan {
  Packing packing = Packing::kAcrossDepth;
  // How many indices of the axis that gets the lanes are neighbours in memory.
  int64_t run = 1;
};

// A matrix in the thread's scratch memory, in words. A complex one has a second plane.
struct ScratchMatrix {
  int64_t offset = 0;
  int64_t stride = 0;
  int64_t plane = 0;
};

struct ProductPlan {
  int64_t tile_columns() const { return tile_vectors * lanes; }
  int64_t row_blocks() const { return CeilDiv(form.rows.extent(), block_rows); }
  int64_t column_blocks() const { return CeilDiv(form.columns.extent(), block_columns); }
  int64_t depth_blocks() const { return CeilDiv(form.depth.extent(), block_depth); }
  int64_t pieces() const { return form.batch.extent() * row_blocks() * column_blocks(); }
  std::string ToString() const;

  codegen::ProductForm form;
  // Of the sums, or of each part of complex ones: f32, f64, s32 or s64.
  ElementType word = ElementType::kF32;
  bool is_complex = false;
  // A word of an operand holds two 16-bit integers, and the form's depth counts such pairs.
  bool has_pairs = false;
  int lanes = 1;

  // Each size either divides its axis or is a multiple of the lanes and of the size below it.
  int64_t tile_rows = 1;
  int64_t tile_vectors = 1;
  int64_t strip_rows = 1;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  int64_t block_depth = 1;
  // A long depth is summed in groups of so many blocks, and `totals` then adds up the groups.
  std::optional<int64_t> blocks_in_group;

  OperandPlan a;
  OperandPlan b;
  // The results, and the operands that are read at the same index, if they overflow the cache.
  std::vector<Position> prefetched;
  ScratchMatrix packed_a;
  ScratchMatrix packed_b;
  // One vector's worth of B's columns, on their way to being transposed.
  ScratchMatrix staged_b;
  ScratchMatrix sums;
  ScratchMatrix totals;
  int64_t scratch_bytes = 0;
};

// `stage_tiles` is the count of a staged fusion's tiles, or else 1. It must divide the batch, or be
// a multiple of it that divides the rows of all batches. It then divides the pieces.
ProductPlan PlanProduct(Instruction& kernel, const Instruction& product, const Tuning& tuning,
                        int64_t stage_tiles);

// The position that holds an operand of the product, if that is in memory as it is.
std::optional<Position> ArrayBehind(const Instruction& kernel, const Instruction& product,
                                    int operand);

}  // namespace hlov::cpu
