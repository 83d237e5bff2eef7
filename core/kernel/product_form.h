// A dot or a convolution, seen as a batch of matrix products:
//
//   result[batch, row, column] = sum over depth of  A[batch, row, depth] * B[batch, depth, column]
//
// Each of the four axes stands for some dimensions of the op. The columns are those of the operand
// that owns the result's minor dimension, since vector lanes will run along them.
//
// Example: a 3x3 convolution of f32[8,30,30,16] to f32[8,28,28,32] has no batch, 8*28*28 rows, 32
// columns and a depth of 3*3*16. A is never made whole: an element of it is one of the input.
//
// Groups of features are batches. So are the phases of a convolution whose input is dilated by s:
// the results at p, p + s, p + 2s, ... all meet the input at the same taps, and only those are in
// the depth.
#pragma once

#include <array>
#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov::codegen {

// A position in AxisDimension::strides. The operands have their own numbers.
inline constexpr int kProductResult = 2;

struct AxisDimension {
  // Of the result, or for the depth a position in ProductTermSizes.
  int64_t dimension = 0;
  int64_t size = 1;
  // How far that coordinate moves in one step along the axis.
  int64_t step = 1;
  // How many elements that step moves in each array. Zero if none, or if no one number says.
  std::array<int64_t, 3> strides = {};
};

// From major to minor, and with no dimension of size one.
struct Axis {
  int64_t extent() const;
  // How many of its first indices are neighbours in that array. It stops once it has `enough`.
  int64_t ContiguousRun(int array, int64_t enough) const;
  // None unless every step along the whole axis moves that far.
  std::optional<int64_t> UniformStride(int array) const;

  absl::InlinedVector<AxisDimension, 4> dimensions;
};

struct ProductForm {
  // `result` has the op's dimensions, and the layout in which they are written.
  ProductForm(const Instruction& product, const Shape& result);

  int column_operand() const { return 1 - row_operand; }

  const Instruction* op;
  int row_operand = 0;
  Axis batch;
  Axis rows;
  Axis columns;
  Axis depth;
};

inline bool IsProduct(const Instruction& op) {
  return op.Is(Opcode::kDot) || op.Is(Opcode::kConvolution);
}

// A dot has a term for each index of its contracting dimensions. A convolution has one for each tap
// of its window, and innermost each input feature of a group.
IntList ProductTermSizes(const Instruction& product);
// For each of those, the dimension of this operand that it runs along.
IntList TermDimensions(const Instruction& product, int operand);

// True if `addend` repeats a dense vector for each row of the dot, whose result is row-major.
bool IsBiasOf(const Instruction& addend, const Instruction& dot);

// Into how many phases a spatial dimension of a convolution falls.
int64_t PhaseCount(const Instruction& convolution, int64_t spatial);

// Which products are computed in register tiles, and not by a loop for each element.
struct ProductTiling {
  // True for a product that has enough work, whatever its layouts are.
  bool IsLarge(const Instruction& op) const;
  // True if it also has a form for which tiles pay.
  bool Applies(const Instruction& op) const;
  // The product of a kernel that has exactly one, and reads it only at the index that it writes.
  const Instruction* ProductIn(Instruction& kernel) const;

  // Tests and the fuzzer ask for tiles wherever they are legal, with a `min_work` of one.
  bool IgnoresCosts() const { return min_work == 1; }

  // In multiplications. None is tiled if it is unset.
  std::optional<int64_t> min_work;
  // Tiles reorder a sum.
  bool includes_floats = true;
};

}  // namespace hlov::codegen
