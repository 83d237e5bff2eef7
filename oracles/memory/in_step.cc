#include "hlov/oracles/memory/in_step.h"

namespace hlov {

bool HaveSamePositions(const Shape& a, const Shape& b) {
  return a.dimensions() == b.dimensions() && SameElementOrder(a, b);
}

bool ReadsInStep(const Instruction& op, const Instruction& operand) {
  if (op.Is(Opcode::kBitcast)) return BitWidth(op.shape.type()) == BitWidth(operand.shape.type());
  // An update with the shape of its target starts at 0.
  if (op.Is(Opcode::kDynamicUpdateSlice)) return HaveSamePositions(op.shape, operand.shape);
  const bool is_elementwise = IsElementwise(op.opcode) || op.Is(Opcode::kMap) ||
                              op.Is(Opcode::kCopy) || op.Is(Opcode::kBitcastConvert);
  return is_elementwise && op.shape.is_array() && HaveSamePositions(op.shape, operand.shape);
}

}  // namespace hlov
