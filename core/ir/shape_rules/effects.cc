// Shapes of feeds, channels, collectives, async pairs and custom calls.
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {
namespace {

// What a send or a receive gives until it is done.
Shape Transfer(const Shape& data) {
  return Shape::Tuple({data, Shape::Scalar(ElementType::kU32), Shape::Token()});
}

absl::Status CheckTransfer(const Shape& shape) {
  HLOV_REQUIRE(shape.tuple_size() == 3 && shape.Compatible(Transfer(shape.element(0))),
               "the operand must be (data, u32[], token[])");
  return absl::OkStatus();
}

absl::StatusOr<Shape> IncomingData(const Instruction& op) {
  HLOV_RETURN_IF_ERROR(CheckToken(op, /*operand=*/0));
  HLOV_REQUIRE(op.shape.tuple_size() > 0, "the result must be a tuple that starts with the data");
  return op.shape.element(0);
}

}  // namespace

absl::StatusOr<Shape> Infeed(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape data, IncomingData(op));
  return Shape::Tuple({data, Shape::Token()});
}

absl::StatusOr<Shape> Outfeed(const Instruction& op) {
  HLOV_RETURN_IF_ERROR(CheckToken(op, /*operand=*/1));
  HLOV_REQUIRE(OutfeedShape(op).Compatible(op.operand_shape(0)),
               "outfeed_shape is not the shape of the operand");
  return Shape::Token();
}

absl::StatusOr<Shape> Recv(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape data, IncomingData(op));
  return Transfer(data);
}

absl::StatusOr<Shape> RecvDone(const Instruction& op) {
  HLOV_RETURN_IF_ERROR(CheckTransfer(op.operand_shape(0)));
  return Shape::Tuple({op.operand_shape(0).element(0), Shape::Token()});
}

absl::StatusOr<Shape> Send(const Instruction& op) {
  HLOV_RETURN_IF_ERROR(CheckToken(op, /*operand=*/1));
  return Transfer(op.operand_shape(0));
}

absl::StatusOr<Shape> SendDone(const Instruction& op) {
  HLOV_RETURN_IF_ERROR(CheckTransfer(op.operand_shape(0)));
  return Shape::Token();
}

absl::StatusOr<Shape> DeviceId(const Instruction& /*op*/) {
  return Shape::Scalar(ElementType::kU32);
}

absl::StatusOr<Shape> KeepsSizes(const Instruction& op) {
  const Shape given = Shape::Tuple(OperandShapes(op));
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    HLOV_REQUIRE(given.leaf_count() == op.shape.leaf_count() &&
                     given.leaf(leaf).dimensions() == op.shape.leaf(leaf).dimensions(),
                 "the result must have the operands' dimensions");
  }
  return op.shape;
}

absl::StatusOr<Shape> AsyncStart(const Instruction& op) {
  if (op.Is(Opcode::kAllReduceStart)) return KeepsSizes(op);
  HLOV_REQUIRE(op.shape.tuple_size() >= 2, "the result must carry the operands and a result");
  const InFlight parts(op);
  const std::vector<Shape> operands = OperandShapes(op);
  // A collective-permute in place has further operands, and carries only the first.
  const bool is_in_place = op.attributes.Find(attr::kSliceSizes.name) != nullptr;
  const Shape given = is_in_place && !operands.empty() ? operands[0] : Shape::Tuple(operands);
  HLOV_REQUIRE(
      absl::c_equal(op.shape.leaves().subspan(parts.first_operand_leaf, parts.operand_leaves),
                    given.leaves(), std::mem_fn(&Shape::Compatible)),
      "the result must carry the operands, ", given.ToStringWithoutLayouts());
  if (op.Is(Opcode::kAsyncStart))
    HLOV_RETURN_IF_ERROR(CheckSignature(*op.callee(), operands, parts.result));
  HLOV_REQUIRE(!op.Is(Opcode::kCopyStart) || parts.result.Compatible(operands[0]),
               "the copy must have the shape of the operand");
  return op.shape.MapLeaves([&](const Shape& leaf, int number) {
    return parts.is_operand(number) ? given.leaf(number - parts.first_operand_leaf) : leaf;
  });
}

absl::StatusOr<Shape> AsyncDone(const Instruction& op) {
  HLOV_REQUIRE(op.Is(Opcode::kAllReduceDone) || op.operand_shape(0).tuple_size() >= 2,
               "the operand must carry operands and a result");
  return InFlight(op).result;
}

absl::StatusOr<Shape> CustomCall(const Instruction& op) {
  if (const auto* layouts = op.attributes.Find(attr::kOperandLayoutConstraints)) {
    HLOV_REQUIRE(Shape::Tuple(*layouts).Compatible(Shape::Tuple(OperandShapes(op))),
                 "operand_layout_constraints are not the shapes of the operands");
  }
  return op.shape;
}

}  // namespace hlov::shape_rules
