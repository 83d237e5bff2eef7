// Shapes of the elementwise ops.
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {

absl::StatusOr<Shape> Elementwise(const Instruction& op) {
  // A select's first operand, and a clamp's first and last, may be scalars.
  const bool is_ternary = op.operand_count() == 3;
  const Shape& shape = op.operand_shape(is_ternary ? 1 : 0);
  for (int i = 0; i < op.operand_count(); ++i) {
    const bool is_predicate = op.Is(Opcode::kSelect) && i == 0;
    const bool may_be_scalar = is_predicate || (op.Is(Opcode::kClamp) && i != 1);
    const Shape wanted = is_predicate ? shape.WithType(ElementType::kPred) : shape;
    const Shape& given = op.operand_shape(i);
    HLOV_REQUIRE(given.Compatible(wanted) ||
                     (may_be_scalar && given.Compatible(Shape::Scalar(wanted.type()))),
                 "operand ", i, " is ", given.ToStringWithoutLayouts(), ", but must be ",
                 wanted.ToStringWithoutLayouts());
  }
  return shape;
}

absl::StatusOr<Shape> RealPart(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape shape, Elementwise(op));
  return shape.WithType(ComponentType(shape.type()));
}

absl::StatusOr<Shape> Compare(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape shape, Elementwise(op));
  HLOV_REQUIRE(op.attributes.Find(attr::kDirection), "it needs a direction");
  const ElementType type = shape.type();
  ComparisonType usual = ComparisonType::kUnsigned;
  if (IsInexact(type)) usual = ComparisonType::kFloat;
  if (IsSigned(type)) usual = ComparisonType::kSigned;
  const ComparisonType given = op.attributes.GetOr(attr::kComparisonType, usual);
  HLOV_REQUIRE(given == usual || (given == ComparisonType::kTotalOrder && IsFloat(type)),
               "type=", Name(given), " does not apply to ", Name(type));
  return shape.WithType(ElementType::kPred);
}

absl::StatusOr<Shape> IsFinite(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape shape, Elementwise(op));
  return shape.WithType(ElementType::kPred);
}

absl::StatusOr<Shape> Complex(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape shape, Elementwise(op));
  HLOV_REQUIRE(!IsNarrowFloat(shape.type()), "the parts must be f32 or f64");
  return shape.WithType(ComplexTypeOf(shape.type()));
}

absl::StatusOr<Shape> Convert(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape shape, Elementwise(op));
  HLOV_REQUIRE(op.shape.is_array(), "the result must be an array");
  return shape.WithType(op.shape.type());
}

absl::StatusOr<Shape> ReducePrecision(const Instruction& op) {
  const int64_t* mantissa_bits = op.attributes.Find(attr::kMantissaBits);
  HLOV_REQUIRE(op[attr::kExponentBits] >= 1 && mantissa_bits && *mantissa_bits >= 0,
               "it needs exponent_bits of 1 or more and mantissa_bits of 0 or more");
  return Elementwise(op);
}

}  // namespace hlov::shape_rules
