// Arithmetic on instructions, for passes that write formulas.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

// An array, as the instruction that computes it. Each operation adds instructions to that one's
// computation. In a binary op, a scalar stands for every element.
class Expression {
 public:
  explicit Expression(Instruction* op) : op_(op) {}
  // 0, 1, ... along one dimension.
  static Expression Iota(Computation& computation, const Shape& shape, int64_t dimension);

  Instruction* op() const { return op_; }
  const Shape& shape() const { return op_->shape; }
  Builder builder() const { return Builder(*op_->parent); }

  // Scalar constants of this one's type.
  Expression Constant(double value) const {
    return Expression(builder().Scalar(shape().type(), value));
  }
  Expression IntConstant(int64_t value) const {
    return Expression(builder().Constant(Literal::OfInt(shape().type(), value)));
  }

  Expression To(ElementType type) const { return Expression(builder().Convert(op_, type)); }
  Expression Reshape(IntSpan dimensions) const {
    return Expression(builder().Reshape(op_, dimensions));
  }
  // This one's dimensions become those in `kept`.
  Expression Broadcast(IntSpan dimensions, IntList kept = {}) const;
  Expression Slice(IntSpan starts, IntSpan sizes) const {
    return Expression(builder().Slice(op_, starts, sizes));
  }
  // The first elements in each dimension.
  Expression Crop(IntSpan sizes) const { return Slice(IntList(sizes.size()), sizes); }
  Expression Apply(Opcode opcode, Attributes attributes = {}) const {
    return Expression(builder().Op(opcode, {op_}, std::move(attributes)));
  }
  Expression Apply(Opcode opcode, const Expression& other, Attributes attributes = {}) const;
  Expression Compare(Direction direction, const Expression& other) const;
  // This one is the predicate.
  Expression Select(const Expression& if_true, const Expression& if_false) const;

 private:
  Instruction* BroadcastIfScalar(const Expression& to_match) const;

  Instruction* op_;
};

inline Expression operator+(const Expression& a, const Expression& b) {
  return a.Apply(Opcode::kAdd, b);
}
inline Expression operator-(const Expression& a, const Expression& b) {
  return a.Apply(Opcode::kSubtract, b);
}
inline Expression operator*(const Expression& a, const Expression& b) {
  return a.Apply(Opcode::kMultiply, b);
}
inline Expression operator/(const Expression& a, const Expression& b) {
  return a.Apply(Opcode::kDivide, b);
}
inline Expression operator^(const Expression& a, const Expression& b) {
  return a.Apply(Opcode::kXor, b);
}
inline Expression operator|(const Expression& a, const Expression& b) {
  return a.Apply(Opcode::kOr, b);
}
inline Expression operator<<(const Expression& a, int bits) {
  return a.Apply(Opcode::kShiftLeft, a.IntConstant(bits));
}
inline Expression operator>>(const Expression& a, int bits) {
  return a.Apply(Opcode::kShiftRightLogical, a.IntConstant(bits));
}

}  // namespace hlov
