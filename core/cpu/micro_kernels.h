// The innermost functions of tiled products. A module has one of each kind, however many use it.
#pragma once

#include "hlov/core/ir/element_type.h"

namespace llvm {
class Function;
class IRBuilderBase;
class Module;
class Type;
}  // namespace llvm

namespace hlov::cpu {

// An internal function that may use the widest vectors.
llvm::Function* NewFunction(llvm::Module& code, llvm::Type* result,
                            absl::Span<llvm::Type* const> parameters);

// Strides and planes are in words. The plane is the distance to an imaginary part.
struct TileProduct {
  ElementType word;
  bool is_complex = false;
  bool has_pairs = false;
  int lanes = 1;
  int64_t rows = 1;
  int64_t vectors = 1;
  // If not zero, only so many lanes of B's last vector may be read.
  int64_t last_lanes = 0;
  int64_t a_row_stride = 0;
  int64_t a_depth_stride = 0;
  int64_t b_depth_stride = 0;
  int64_t a_plane = 0;
  int64_t b_plane = 0;
  int64_t sums_plane = 0;
};

// void(ptr a, ptr b, ptr sums, i64 sums_stride, i64 depth, i1 adds)
//
// Multiplies in registers, and then stores the tile or adds it to `sums`. The depth is not zero.
llvm::Function* TileProductFunction(llvm::Module& code, const TileProduct& tile);

// void(ptr from, i64 from_stride, ptr to, i64 to_stride)
//
// Transposes a square of `lanes` by `lanes` words. Strides are in words.
llvm::Function* TransposeFunction(llvm::Module& code, int word_bytes, int lanes);

}  // namespace hlov::cpu
