// What a GPU program asks of NVIDIA's libraries. Plain data. Each spec says which regions its step
// has, and all arrays are dense.
#pragma once

#include "hlov/core/runtime/routines.h"

namespace hlov::gpu {

// `batches` products of an m by k and a k by n matrix, into row-major results, by cuBLASLt.
// Regions: the two operands, the addend if there is one, and the result.
struct MatmulSpec {
  // Saved executables hold these numbers.
  enum class Addend : uint8_t {
    kNone = 0,
    // Of the result's shape. It may be the result's own buffer.
    kMatrix = 1,
    // n elements, for each row.
    kBias = 2,
  };

  ElementType lhs_type = ElementType::kF32;
  ElementType rhs_type = ElementType::kF32;
  ElementType result_type = ElementType::kF32;
  int64_t batches = 1, m = 1, n = 1, k = 1;
  bool lhs_column_major = false;
  bool rhs_column_major = false;
  bool allows_tf32 = false;
  Addend addend = Addend::kNone;
};

// The cross-correlation y = x * w or one of its gradients, by cuDNN. Sizes list the images (for w,
// y's features), the features, and two or three spatial dimensions. In memory the features are
// minor.
struct CudnnSpec {
  // Saved executables hold these numbers. The comments give the regions, the result last.
  enum class Kind : uint8_t {
    // x, w, y.
    kForward = 0,
    // y, w, x.
    kInputGradient = 1,
    // x, y, w.
    kFilterGradient = 2,
  };

  Kind kind = Kind::kForward;
  ElementType type = ElementType::kF32;
  IntList x, w, y;
  // By spatial dimension. The padding is for both ends of x.
  IntList padding, strides, dilations;
  int64_t groups = 1;
  bool allows_tf32 = false;
};

// `batches` transforms by cuFFT, which does not scale an inverse. Regions: the input and the
// result. For a real result, the input must be Hermitian, and is overwritten.
struct CufftSpec {
  ElementType input_type = ElementType::kC64;
  ElementType result_type = ElementType::kC64;
  int64_t batches = 1;
  IntList lengths;
  bool inverse = false;
};

// Factors one row-major matrix in place, by cuSOLVER, and leaves its other triangle undefined.
// Regions: the matrix, and an s32 that is zero unless the matrix is not positive definite.
struct CholeskySpec {
  ElementType type = ElementType::kF32;
  int64_t size = 1;
  bool lower = true;
};

// HLO's triangular-solve for one pair of row-major matrices, by cuBLAS. Regions: a, and b, which
// has `rows` by `columns` elements and becomes the result.
struct TriangularSolveSpec {
  ElementType type = ElementType::kF32;
  int64_t rows = 1, columns = 1;
  bool left_side = true;
  bool lower = true;
  bool unit_diagonal = false;
  bool transposes_a = false;
  // Only together with `transposes_a`.
  bool conjugates_a = false;
};

// Saved executables hold the position in this list.
using CallSpec =
    std::variant<HostSpec, MatmulSpec, CudnnSpec, CufftSpec, CholeskySpec, TriangularSolveSpec>;

}  // namespace hlov::gpu
