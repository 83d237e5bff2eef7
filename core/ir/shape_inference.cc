#include "hlov/core/ir/shape_inference.h"

#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov {
namespace {

using ShapeRule = absl::StatusOr<Shape> (*)(const Instruction&);

constexpr ShapeRule kShapeRules[] = {
#define HLOV_ROW(op, name, operands, callees, kinds, shape_rule, ...) &shape_rules::shape_rule,
    HLOV_ALL_OPS(HLOV_ROW)
#undef HLOV_ROW
};

absl::Status CheckOperandTypes(const Instruction& op) {
  if (Info(op.opcode).operand_kinds == kAnything) return absl::OkStatus();
  for (int i = 0; i < op.operand_count(); ++i) {
    const Shape& shape = op.operand_shape(i);
    HLOV_REQUIRE(shape.is_array() &&
                     (Accepts(op.opcode, shape.type()) || Info(shape.type()).kind == kForeignKind),
                 "operand ", i, " cannot be ", shape.ToStringWithoutLayouts());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckArity(const Instruction& op) {
  const OpInfo& info = Info(op.opcode);
  HLOV_REQUIRE(info.operand_count == kVariadic || info.operand_count == op.operand_count(),
               "it takes ", info.operand_count, " operands, but has ", op.operand_count());
  HLOV_REQUIRE(info.callee_count == kVariadic || info.callee_count == std::ssize(op.callees),
               "it calls ", info.callee_count, " computations, but names ", op.callees.size());
  if (info.operand_kinds == kAnything) return absl::OkStatus();
  HLOV_REQUIRE(info.operand_count == 0 || op.operand_count() > 0, "it has no operand");
  return absl::OkStatus();
}

absl::StatusOr<Shape> InferShape(const Instruction& instruction) {
  HLOV_RETURN_IF_ERROR(CheckArity(instruction));
  HLOV_RETURN_IF_ERROR(CheckOperandTypes(instruction));
  return kShapeRules[static_cast<int>(instruction.opcode)](instruction);
}

}  // namespace hlov
