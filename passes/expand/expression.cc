#include "hlov/passes/expand/expression.h"

namespace hlov {

Expression Expression::Iota(Computation& computation, const Shape& shape, int64_t dimension) {
  Builder builder(computation);
  return Expression(builder.Op(Opcode::kIota, shape.WithRowMajorLayouts(), /*operands=*/{},
                               {{attr::kIotaDimension, dimension}}));
}

Expression Expression::Broadcast(IntSpan dimensions, IntList kept) const {
  return Expression(
      builder().Broadcast(op_, Shape::Array(shape().type(), dimensions), std::move(kept)));
}

Instruction* Expression::BroadcastIfScalar(const Expression& to_match) const {
  if (shape().rank() >= to_match.shape().rank()) return op_;
  return Broadcast(to_match.shape().dimensions()).op_;
}

Expression Expression::Apply(Opcode opcode, const Expression& other, Attributes attributes) const {
  Instruction* lhs = BroadcastIfScalar(other);
  Instruction* rhs = other.BroadcastIfScalar(*this);
  return Expression(builder().Op(opcode, {lhs, rhs}, std::move(attributes)));
}

Expression Expression::Compare(Direction direction, const Expression& other) const {
  return Apply(Opcode::kCompare, other, {{attr::kDirection, direction}});
}

Expression Expression::Select(const Expression& if_true, const Expression& if_false) const {
  Instruction* true_values = if_true.BroadcastIfScalar(*this);
  Instruction* false_values = if_false.BroadcastIfScalar(*this);
  return Expression(builder().Op(Opcode::kSelect, {op_, true_values, false_values}));
}

}  // namespace hlov
