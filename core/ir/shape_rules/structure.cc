// Shapes of the ops that build and take apart values, and of control flow.
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {

absl::StatusOr<Shape> AsDeclared(const Instruction& op) { return op.shape; }

absl::StatusOr<Shape> AsOperand(const Instruction& op) { return op.operand_shape(0); }

absl::StatusOr<Shape> AddDependency(const Instruction& op) {
  HLOV_RETURN_IF_ERROR(CheckToken(op, /*operand=*/1));
  return op.operand_shape(0);
}

absl::StatusOr<Shape> AfterAll(const Instruction& /*op*/) { return Shape::Token(); }

absl::StatusOr<Shape> Constant(const Instruction& op) {
  const auto fits = [](const Literal& value, const Shape& leaf) {
    return value.shape().Compatible(leaf);
  };
  HLOV_REQUIRE(!op.has_value() || absl::c_equal(op.literals, op.shape.leaves(), fits),
               "the value has another shape");
  return op.shape;
}

absl::StatusOr<Shape> Tuple(const Instruction& op) { return Shape::Tuple(OperandShapes(op)); }

absl::StatusOr<Shape> TupleElement(const Instruction& op) {
  const Shape& tuple = op.operand_shape(0);
  const int64_t* index = op.attributes.Find(attr::kIndex);
  HLOV_REQUIRE(tuple.is_tuple(), "the operand is ", tuple.ToString(), ", not a tuple");
  HLOV_REQUIRE(index && *index >= 0 && *index < tuple.tuple_size(), "it needs an index below ",
               tuple.tuple_size());
  return tuple.element(*index);
}

absl::StatusOr<Shape> Call(const Instruction& op) {
  const Shape& result = op.callee()->root()->shape;
  HLOV_RETURN_IF_ERROR(CheckSignature(*op.callee(), OperandShapes(op), result));
  return result;
}

absl::StatusOr<Shape> Conditional(const Instruction& op) {
  const auto branches = std::ssize(op.callees);
  HLOV_REQUIRE(branches > 0 && op.operand_count() == branches + 1,
               "it needs a selector and one operand for each of its ", branches, " branches");
  const Shape& selector = op.operand_shape(0);
  HLOV_REQUIRE(selector.Compatible(Shape::Scalar(ElementType::kS32)) ||
                   (selector.Compatible(Shape::Scalar(ElementType::kPred)) && branches == 2),
               "the selector must be s32[], or pred[] with two branches");
  const Shape& result = op.callee()->root()->shape;
  for (int64_t i = 0; i < branches; ++i) {
    HLOV_RETURN_IF_ERROR(CheckSignature(*op.callees[i], {op.operand_shape(i + 1)}, result));
  }
  return result;
}

absl::StatusOr<Shape> While(const Instruction& op) {
  const Shape& state = op.operand_shape(0);
  HLOV_RETURN_IF_ERROR(CheckSignature(*op.condition(), {state}, Shape::Scalar(ElementType::kPred)));
  HLOV_RETURN_IF_ERROR(CheckSignature(*op.body(), {state}, state));
  return state;
}

}  // namespace hlov::shape_rules
