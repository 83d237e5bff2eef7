#include "hlov/passes/expand/expression.h"

namespace hlov {

Expression Expression::Iota(Computation& computation, const Shape& shape, int64_t dimension) {
  return Expression(
      Builder(computation)
          .Op(Opcode::kIota, shape.WithRowMajorLayouts(), {}, {{attr::kIotaDimension, dimension}}));
}

Expression Expression::Broadcast(IntSpan dimensions, IntList kept) const {
  return Expression(
      builder().Broadcast(op_, Shape::Array(shape().type(), dimensions), std::move(kept)));
}

Instruction* Expression::Like(const Expression& other) const {
  return shape().rank() < other.shape().rank() ? Broadcast(other.shape().dimensions()).op_ : op_;
}

Expression Expression::Apply(Opcode opcode, const Expression& other, Attributes attributes) const {
  return Expression(builder().Op(opcode, {Like(other), other.Like(*this)}, std::move(attributes)));
}

Expression Expression::Is(Direction direction, const Expression& other) const {
  return Apply(Opcode::kCompare, other, {{attr::kDirection, direction}});
}

Expression Expression::Select(const Expression& if_true, const Expression& if_false) const {
  return Expression(
      builder().Op(Opcode::kSelect, {op_, if_true.Like(*this), if_false.Like(*this)}));
}

}  // namespace hlov
