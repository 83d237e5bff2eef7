// The checks that many shape rules share.
#include "hlov/core/base/limits.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {

absl::Status CheckDimensions(absl::string_view what, IntSpan dimensions, int64_t rank) {
  for (size_t i = 0; i < dimensions.size(); ++i) {
    HLOV_REQUIRE(dimensions[i] >= 0 && dimensions[i] < rank, what, " names dimension ",
                 dimensions[i], ", but the rank is ", rank);
    HLOV_REQUIRE(!Contains(dimensions.first(i), dimensions[i]), what, " names dimension ",
                 dimensions[i], " twice");
  }
  return absl::OkStatus();
}

absl::Status CheckSignature(const Computation& callee, absl::Span<const Shape> parameters,
                            const Shape& result) {
  HLOV_REQUIRE(callee.parameters().size() == parameters.size(), callee.name(), " takes ",
               callee.parameters().size(), " parameters, but is given ", parameters.size());
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    HLOV_REQUIRE(callee.parameter(i)->shape.Compatible(parameters[i]), "parameter ", i, " of ",
                 callee.name(), " is ", callee.parameter(i)->shape.ToStringWithoutLayouts(),
                 ", but is given ", parameters[i].ToStringWithoutLayouts());
  }
  HLOV_REQUIRE(callee.root()->shape.Compatible(result), callee.name(), " returns ",
               callee.root()->shape.ToStringWithoutLayouts(), ", but must return ",
               result.ToStringWithoutLayouts());
  return absl::OkStatus();
}

absl::Status CheckCombiner(const Computation& callee, absl::Span<const ElementType> types) {
  std::vector<Shape> parameters;
  for (size_t i = 0; i < 2 * types.size(); ++i) {
    parameters.push_back(Shape::Scalar(types[i % types.size()]));
  }
  return CheckSignature(callee, parameters, ArraysOf(types, /*dimensions=*/{}));
}

Shape ArraysOf(absl::Span<const ElementType> types, IntSpan dimensions) {
  std::vector<Shape> arrays;
  for (const ElementType type : types) arrays.push_back(Shape::Array(type, dimensions));
  return arrays.size() == 1 ? arrays[0] : Shape::Tuple(std::move(arrays));
}

absl::StatusOr<std::vector<ElementType>> ParallelOperands(const Instruction& op, int first,
                                                          int count) {
  HLOV_REQUIRE(count > 0, "it has too few operands");
  std::vector<ElementType> types;
  for (int i = first; i < first + count; ++i) {
    HLOV_REQUIRE(op.operand_shape(i).dimensions() == op.operand_shape(first).dimensions(),
                 "operands ", first, " and ", i, " have different dimensions");
    types.push_back(op.operand_shape(i).type());
  }
  return types;
}

ElementType ComplexTypeOf(ElementType part) {
  return part == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128;
}

int64_t Saturate(__int128 size) {
  constexpr int64_t kTooSmall = -1;
  constexpr int64_t kTooLarge = kMaxElements + 1;
  return static_cast<int64_t>(std::clamp<__int128>(size, kTooSmall, kTooLarge));
}

absl::Status CheckToken(const Instruction& op, int operand) {
  HLOV_REQUIRE(op.operand_shape(operand).is_token(), "operand ", operand, " must be a token");
  return absl::OkStatus();
}

}  // namespace hlov::shape_rules
