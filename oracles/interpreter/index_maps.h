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

// The operand element that a gather or scatter pairs with an element of the windowed array.
// A gather moves a window back inside the operand; a scatter skips it, and then there is none.
std::optional<IntList> WindowedElement(const IndexedWindows& windows, const Literal& indices,
                                       IntSpan windowed_index, bool clamp);
std::optional<IntList> WindowedElement(const IndexedWindows& windows,
                                       absl::FunctionRef<int64_t(IntSpan)> indices,
                                       IntSpan windowed_index, bool clamp);

// The element under one tap of a window at one position; none if that is padding or a hole.
std::optional<IntList> TapElement(const Window& window, IntSpan base, IntSpan position,
                                  IntSpan tap);
IntList WindowSizes(const Window& window);

// Calls visit(input element, kernel element) for each product in one element of a convolution.
void ForEachProduct(const Instruction& convolution, IntSpan index,
                    absl::FunctionRef<void(IntSpan, IntSpan)> visit);

// Where an element lies under the layout of `shape`, and which element holds a byte.
int64_t ByteOffset(const Shape& shape, IntSpan index);
IntList IndexAtByte(const Shape& shape, int64_t offset);

// An index of rank `rank`, put together from coordinates for groups of its dimensions.
IntList Merge(int64_t rank, std::initializer_list<std::pair<IntSpan, IntSpan>> groups);

}  // namespace hlov
