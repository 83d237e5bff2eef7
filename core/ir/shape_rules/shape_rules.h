// The shape rules that the op table names. Each may assume the operand count,
// callee count and operand types that the op table asks for.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/ir/op_views.h"

// Returns an error made of the remaining arguments unless `condition` holds.
#define HLOV_REQUIRE(condition, ...)                       \
  do {                                                     \
    if (!(condition)) return ::hlov::Invalid(__VA_ARGS__); \
  } while (false)

namespace hlov::shape_rules {

// One function for each name in the table's column. Rows may share one.
#define HLOV_ROW(op, name, operands, callees, kinds, shape_rule, ...) \
  absl::StatusOr<Shape> shape_rule(const Instruction&);
HLOV_ALL_OPS(HLOV_ROW)
#undef HLOV_ROW

absl::Status CheckToken(const Instruction& op, int operand);
// `dimensions` must be distinct and below `rank`.
absl::Status CheckDimensions(absl::string_view what, IntSpan dimensions, int64_t rank);
absl::Status CheckSignature(const Computation& callee, absl::Span<const Shape> parameters,
                            const Shape& result);
// The callee must fold pairs of scalars of these types, as a reduce's does.
absl::Status CheckCombiner(const Computation& callee, absl::Span<const ElementType> types);
// One array of these dimensions for each type: a tuple if there are several.
Shape ArraysOf(absl::Span<const ElementType> types, IntSpan dimensions);
// The types of `count` operands from `first` on, which must have equal dimensions.
absl::StatusOr<std::vector<ElementType>> ParallelOperands(const Instruction& op, int first,
                                                          int count);
// For parts of f32 or f64.
ElementType ComplexTypeOf(ElementType part);
// Narrows a size that was computed without overflow. One out of range stays out of range.
int64_t Saturate(__int128 size);

}  // namespace hlov::shape_rules
