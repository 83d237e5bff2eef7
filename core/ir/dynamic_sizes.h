// Bounded dynamic sizes, as in `f32[<=8]`. Such an array means the array of its actual sizes, and
// an op on it means the same op on that. These are the rules that say what those sizes are.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

bool HasDynamicSizes(const Module& module);

struct OperandDimension {
  int operand;
  int64_t dimension;
};

// The sets of dimensions that the op needs to be of one size. A static one may stand beside a
// dynamic one, and is then cropped to it.
std::vector<std::vector<OperandDimension>> TiedDimensions(const Instruction& op);

// The size of a bounded dimension of a reshape's result is the product of the sizes of these
// dimensions of the operand, divided by `divisor`.
struct ReshapedSize {
  IntList operand_dimensions;
  int64_t divisor = 1;
};
// None if that dimension shares its elements with another bounded one.
std::optional<ReshapedSize> SizeAfterReshape(const Instruction& reshape, int64_t dimension);

// A bounded dimension of one leaf of a value.
struct DynamicDimension {
  int leaf;
  int64_t dimension;

  bool operator==(const DynamicDimension&) const = default;
};
using DynamicDimensions = std::vector<DynamicDimension>;

DynamicDimensions DynamicDimensionsOf(const Shape& shape);

// The elements that both sizes have stay, and new ones are zero.
Literal Resized(const Literal& array, IntSpan sizes);

// Compiled code takes and gives such arrays padded to their bounds, and after all of them an s32[]
// for each dynamic dimension. `bounds` has the shapes of the arrays.
Leaves PadAndAppendSizes(absl::Span<const Literal> arrays, const Shape& bounds,
                         const DynamicDimensions& dynamic);
Leaves CropToAppendedSizes(absl::Span<const Literal> padded, const DynamicDimensions& dynamic);

// For a module whose entry has been given that form, the dimensions that were dynamic. They stand
// in its header, from where they go into the executable.
struct PaddedEntry {
  static PaddedEntry Of(const Module& module);
  void WriteTo(Module& module) const;

  DynamicDimensions arguments;
  DynamicDimensions results;
};

}  // namespace hlov
