// Arithmetic on symbolic indices, and the way between them and integer elements.
//
// Whatever the ranges of the atoms decide is decided here. With r in [0, 4) and c in [0, 8),
// (8r + c) / 8 is r, and 8r + c >= 16 is r >= 2.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

Range RangeOf(const Index& index);

// Rounds down. The divisor is positive.
Index Divide(const Index& index, int64_t divisor);
Index Max(const Index& a, const Index& b);
Index Min(const Index& a, const Index& b);
inline Index Clamp(const Index& index, int64_t low, int64_t high) {
  if (low == high) return low;
  return Min(Max(index, low), high);
}

// A pred.
Expr IsNonNegative(FormulaTable& table, const Index& index);

// The value of an integer element, clamped to [-kMaxValue, kMaxValue].
Index IndexOf(Expr integer);
// True if that clamp has no effect on an index of IndexOf.
bool IsUnclamped(const Index& index);
// The value of an integer that is made of indices and constants alone, and does not wrap around.
std::optional<Index> AsPlainIndex(Expr integer);

// The index as a number of any type, as `convert` would make it from an s64.
Expr FromIndex(FormulaTable& table, ElementType type, const Index& index);

}  // namespace hlov::formulas
