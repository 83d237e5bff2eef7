// Arithmetic on instructions, for passes that write formulas.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

// An array. In a binary op, a scalar stands for every element.
class Expression {
 public:
  explicit Expression(Instruction* op) : op_(op) {}
  // 0, 1, ... along one dimension.
  static Expression Iota(Computation& computation, const Shape& shape, int64_t dimension);

  Instruction* op() const { return op_; }
  const Shape& shape() const { return op_->shape; }
  Builder builder() const { return Builder(*op_->parent); }

  // Scalars of this one's type.
  Expression Number(double value) const {
    return Expression(builder().Scalar(shape().type(), value));
  }
  Expression Bits(uint64_t bits) const {
    return Expression(
        builder().Constant(Literal::OfInt(shape().type(), static_cast<int64_t>(bits))));
  }

  Expression To(ElementType type) const { return Expression(builder().Convert(op_, type)); }
  Expression Reshape(IntSpan dimensions) const {
    return Expression(builder().Reshape(op_, dimensions));
  }
  Expression Broadcast(IntSpan dimensions, IntList kept = {}) const;
  // The first elements in each dimension.
  Expression Crop(IntSpan sizes) const {
    return Expression(builder().Slice(op_, IntList(sizes.size()), sizes));
  }
  Expression Apply(Opcode opcode, Attributes attributes = {}) const {
    return Expression(builder().Op(opcode, {op_}, std::move(attributes)));
  }
  Expression Apply(Opcode opcode, const Expression& other, Attributes attributes = {}) const;
  Expression Is(Direction direction, const Expression& other) const;
  Expression Select(const Expression& if_true, const Expression& if_false) const;

 private:
  Instruction* Like(const Expression& other) const;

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
  return a.Apply(Opcode::kShiftLeft, a.Bits(bits));
}
inline Expression operator>>(const Expression& a, int bits) {
  return a.Apply(Opcode::kShiftRightLogical, a.Bits(bits));
}

}  // namespace hlov
