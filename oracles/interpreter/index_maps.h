// Which elements an op reads to make one element of its result.
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {

struct OperandElement {
  int operand;
  IntList index;
};

// Gives an element of an operand that holds indices, as IndexValue reads it.
using IndexReader = absl::FunctionRef<int64_t(int operand, IntSpan index)>;

// An unsigned index is never negative, however large.
int64_t IndexValue(ElementType type, int64_t bits);

// The meaning of the ops that move data: the element that lands at `index`.
// Only the values of operands that are indices matter.
OperandElement SourceOf(const Instruction& op, absl::Span<const Literal> operands, IntSpan index);
OperandElement SourceOf(const Instruction& op, IndexReader indices, IntSpan index);

// Where a dynamic-slice or dynamic-update-slice starts, after clamping.
IntList ClampedStarts(const Instruction& op, absl::Span<const Literal> operands);
IntList ClampedStarts(const Instruction& op, IndexReader indices);

// What becomes of a window that is partly outside the operand.
enum class OutOfBounds : uint8_t {
  // A gather moves it back inside.
  kClamp,
  // A scatter skips all of it.
  kSkip,
};

// The operand element that a gather or scatter pairs with an element of the windowed array. None
// if the window is skipped, or the operand is empty.
std::optional<IntList> WindowedElement(const IndexedWindows& windows, const Literal& indices,
                                       IntSpan windowed_index, OutOfBounds out_of_bounds);
std::optional<IntList> WindowedElement(const IndexedWindows& windows,
                                       absl::FunctionRef<int64_t(IntSpan)> indices,
                                       IntSpan windowed_index, OutOfBounds out_of_bounds);

// A tap is an index into a window. This is the element under it when the window is at `position`
// in an array of dimensions `base`. None if that is padding, or a hole made by dilation.
std::optional<IntList> TapElement(const Window& window, IntSpan base, IntSpan position,
                                  IntSpan tap);
IntList WindowSizes(const Window& window);

// The pairs of elements that a dot multiplies for one element of its result.
class DotOperandIndices {
 public:
  DotOperandIndices(const Instruction& dot, const DotDimensions& dimensions, IntSpan index);

  // `step` has a coordinate for each contracting dimension.
  void MoveTo(IntSpan step) {
    for (size_t i = 0; i < step.size(); ++i) {
      lhs_[dimensions_.lhs.contracting[i]] = step[i];
      rhs_[dimensions_.rhs.contracting[i]] = step[i];
    }
  }
  IntSpan lhs() const { return lhs_; }
  IntSpan rhs() const { return rhs_; }

 private:
  const DotDimensions& dimensions_;
  IntList lhs_;
  IntList rhs_;
};

// Calls visit(input element, kernel element) for each product in one element of a convolution.
void ForEachProduct(const Instruction& convolution, IntSpan index,
                    absl::FunctionRef<void(IntSpan, IntSpan)> visit);

// Where an element lies under the layout of `shape`, and which element holds a byte.
int64_t ByteOffset(const Shape& shape, IntSpan index);
IntList IndexAtByte(const Shape& shape, int64_t offset);

// Some dimensions of an index, and a coordinate for each. Further coordinates are ignored.
struct IndexPart {
  IntSpan dimensions;
  IntSpan coordinates;
};
// Dimensions that no part names are zero. With rank 3, the parts {{2}, {7}} and {{0}, {5}} give
// {5, 0, 7}.
IntList AssembleIndex(int64_t rank, std::initializer_list<IndexPart> parts);

bool IsInBounds(IntSpan index, IntSpan dimensions);

}  // namespace hlov
