#include "hlov/oracles/interpreter/elementwise.h"

#include <cmath>

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// A scalar operand, such as a clamp's bound, stands for every index.
int64_t OffsetIn(const Literal& operand, int64_t i) { return operand.shape().rank() == 0 ? 0 : i; }

// Sets element i of the result to an op of scalar_ops.h on element i of the operands.
void ApplyArithmetic(Opcode opcode, const Literal& a, const Literal& b, Literal& result,
                     int64_t i) {
  const int64_t in_a = OffsetIn(a, i);
  const int64_t in_b = OffsetIn(b, i);
  if (IsComplex(a.type())) {
    result.SetComplex(i, ComplexOp(opcode, a.Complex(in_a), b.Complex(in_b)));
  } else if (IsFloat(a.type())) {
    result.SetReal(i, RealOp(opcode, a.Real(in_a), b.Real(in_b)));
  } else {
    const Int128 exact = IntegerOp(opcode, a.type(), IntegerAt(a, in_a), IntegerAt(b, in_b));
    result.SetInt(i, static_cast<int64_t>(exact));
  }
}

std::partial_ordering OrderAt(Comparison how, const Literal& a, const Literal& b, int64_t i) {
  if (how.total_order) return TotalOrderKey(a, i) <=> TotalOrderKey(b, i);
  if (IsInexact(a.type())) return Lexicographic(a.Complex(i), b.Complex(i));
  return IntegerAt(a, i) <=> IntegerAt(b, i);
}

// Clears the low bits, rounding to nearest even. A carry runs on into the exponent, as it should.
uint64_t RoundOffLowBits(uint64_t bits, int64_t count) {
  const uint64_t step = uint64_t{1} << count;
  const uint64_t rest = bits % step;
  const uint64_t down = bits - rest;
  const bool down_is_odd = (down & step) != 0;
  const bool rounds_up = rest > step / 2 || (rest == step / 2 && down_is_odd);
  return rounds_up ? down + step : down;
}

// Rounds the mantissa, then overflows to infinity or flushes to zero.
void ReducePrecision(const Instruction& op, const Literal& from, Literal& result, int64_t i) {
  if (ByteWidth(from.type()) == 1) {
    // The smallest floats have no infinity to overflow to, or no mantissa to round.
    Literal wide(Shape::Scalar(ElementType::kF32));
    ReducePrecision(op, Converted(from.ScalarAt(i), ElementType::kF32), wide, 0);
    result.SetReal(i, wide.Real(0));
    return;
  }
  const TypeInfo& format = Info(from.type());
  const int64_t dropped_bits = format.mantissa_bits - op[attr::kMantissaBits];
  uint64_t bits = from.Bits(i);
  if (dropped_bits > 0 && std::isfinite(from.Real(i))) bits = RoundOffLowBits(bits, dropped_bits);
  result.SetBits(i, bits);

  if (op[attr::kExponentBits] >= format.exponent_bits) return;
  const int largest_exponent = (1 << (op[attr::kExponentBits] - 1)) - 1;
  const double value = result.Real(i);
  if (std::fabs(value) >= std::ldexp(2.0, largest_exponent)) {
    result.SetReal(i, std::copysign(INFINITY, value));
  } else if (std::fabs(value) < std::ldexp(2.0, -largest_exponent)) {
    result.SetReal(i, std::copysign(0.0, value));
  }
}

void ConvertElement(const Literal& from, Literal& result, int64_t i) {
  const ElementType to = result.type();
  if (!IsInexact(from.type())) {
    if (IsInexact(to)) {
      // By way of a double, a 64-bit integer would round twice.
      const auto exact = static_cast<long double>(IntegerAt(from, i));
      result.SetComplex(i, RoundedTo(ComponentType(to), exact));
    } else {
      result.SetInt(i, from.Int(i));
    }
    return;
  }
  const std::complex<double> value = from.Complex(i);
  if (IsInexact(to)) {
    result.SetComplex(i, value);
  } else if (IsPred(to)) {
    result.SetInt(i, value != 0.0);
  } else {
    result.SetInt(i, FloatToInteger(value.real(), to));
  }
}

// The ops that are picked out here have attributes, three operands, or a result of another type.
// All others are arithmetic, and the switches of scalar_ops.cc define them.
Literal EvaluateWithShape(const Instruction& op, const Shape& shape,
                          absl::Span<const Literal> operands) {
  const Literal& first = operands.front();
  const Literal& last = operands.back();
  if (op.Is(Opcode::kConvert)) return Converted(first, op.shape.type());

  Literal result(shape);
  const int64_t count = result.size();
  if (op.Is(Opcode::kClamp)) {
    for (int64_t i = 0; i < count; ++i) {
      ApplyArithmetic(Opcode::kMaximum, first, operands[1], result, i);
      ApplyArithmetic(Opcode::kMinimum, result, last, result, i);
    }
  } else if (op.Is(Opcode::kCompare)) {
    const Comparison how(op);
    for (int64_t i = 0; i < count; ++i) {
      result.SetInt(i, Satisfies(OrderAt(how, first, last, i), how.direction));
    }
  } else if (op.Is(Opcode::kComplex)) {
    for (int64_t i = 0; i < count; ++i) result.SetComplex(i, {first.Real(i), last.Real(i)});
  } else if (op.Is(Opcode::kIsFinite)) {
    for (int64_t i = 0; i < count; ++i) result.SetInt(i, std::isfinite(first.Real(i)));
  } else if (op.Is(Opcode::kReducePrecision)) {
    for (int64_t i = 0; i < count; ++i) ReducePrecision(op, first, result, i);
  } else if (op.Is(Opcode::kSelect)) {
    for (int64_t i = 0; i < count; ++i) {
      const bool is_true = first.Int(OffsetIn(first, i)) != 0;
      result.CopyElement(i, is_true ? operands[1] : last, i);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) ApplyArithmetic(op.opcode, first, last, result, i);
  }
  return result;
}

}  // namespace

Int128 IntegerAt(const Literal& integers, int64_t i) {
  return IsSigned(integers.type()) ? Int128{integers.Int(i)} : Int128{integers.Bits(i)};
}

int64_t TotalOrderKey(const Literal& floats, int64_t i) {
  const TypeInfo& format = Info(floats.type());
  const uint64_t sign_bit = uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
  const uint64_t bits = floats.Bits(i);
  const auto magnitude = static_cast<int64_t>(bits % sign_bit);
  // The offset of one puts -0 below +0.
  return bits >= sign_bit ? -1 - magnitude : magnitude;
}

Literal Converted(const Literal& from, ElementType to) {
  if (from.type() == to) return from;
  Literal result(from.shape().WithType(to));
  for (int64_t i = 0; i < from.size(); ++i) ConvertElement(from, result, i);
  return result;
}

Literal ScalarOp(Opcode opcode, const Literal& a, const Literal& b) {
  Literal result(a.shape());
  ApplyArithmetic(opcode, a, b, result, 0);
  return result;
}

Literal EvaluateElementwise(const Instruction& op, absl::Span<const Literal> operands) {
  return EvaluateWithShape(op, op.shape, operands);
}

Literal EvaluateOneElement(const Instruction& op, absl::Span<const Literal> scalars) {
  return EvaluateWithShape(op, Shape::Scalar(op.shape.type()), scalars);
}

}  // namespace hlov
