#include "hlov/oracles/interpreter/elementwise.h"

#include <cmath>

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/scalar_ops.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

Wide WideAt(const Literal& integers, int64_t i) {
  return IsSigned(integers.type()) ? Wide{integers.Int(i)} : Wide{integers.Bits(i)};
}

// One arithmetic op, on element i of its operands. A scalar operand stands for every index.
void Arithmetic(Opcode opcode, const Literal& a, const Literal& b, Literal& result, int64_t i) {
  const int64_t in_a = a.shape().rank() == 0 ? 0 : i;
  const int64_t in_b = b.shape().rank() == 0 ? 0 : i;
  if (IsComplex(a.type())) {
    result.SetComplex(i, ComplexOp(opcode, a.Complex(in_a), b.Complex(in_b)));
  } else if (IsFloat(a.type())) {
    result.SetReal(i, RealOp(opcode, a.Real(in_a), b.Real(in_b)));
  } else {
    result.SetInt(
        i, static_cast<int64_t>(IntegerOp(opcode, a.type(), WideAt(a, in_a), WideAt(b, in_b))));
  }
}

bool Compare(Comparison how, const Literal& a, const Literal& b, int64_t i) {
  const std::partial_ordering order = how.total_order ? TotalOrderKey(a, i) <=> TotalOrderKey(b, i)
                                      : IsInexact(a.type())
                                          ? Lexicographic(a.Complex(i), b.Complex(i))
                                          : WideAt(a, i) <=> WideAt(b, i);
  return Satisfies(order, how.direction);
}

// Rounds the mantissa to nearest even, then overflows to infinity or flushes to zero.
void ReducePrecision(const Instruction& op, const Literal& from, Literal& result, int64_t i) {
  if (ByteWidth(from.type()) == 1) {
    // The smallest floats have no infinity to overflow to, or no mantissa to round.
    Literal wide(Shape::Scalar(ElementType::kF32));
    ReducePrecision(op, Converted(from.ScalarAt(i), ElementType::kF32), wide, 0);
    return result.SetReal(i, wide.Real(0));
  }
  const TypeInfo& format = Info(from.type());
  uint64_t bits = from.Bits(i);
  if (const int64_t dropped = format.mantissa_bits - op[attr::kMantissaBits];
      dropped > 0 && std::isfinite(from.Real(i))) {
    const uint64_t step = uint64_t{1} << dropped;
    const uint64_t rest = bits % step;
    bits -= rest;
    if (rest > step / 2 || (rest == step / 2 && (bits & step) != 0)) bits += step;
  }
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

}  // namespace

int64_t TotalOrderKey(const Literal& floats, int64_t i) {
  const uint64_t sign = uint64_t{1}
                        << (Info(floats.type()).exponent_bits + Info(floats.type()).mantissa_bits);
  const auto magnitude = static_cast<int64_t>(floats.Bits(i) % sign);
  return floats.Bits(i) >= sign ? -1 - magnitude : magnitude;
}

Literal Converted(const Literal& from, ElementType to) {
  if (from.type() == to) return from;
  Literal result(from.shape().WithType(to));
  for (int64_t i = 0; i < from.size(); ++i) {
    if (IsInexact(from.type())) {
      const Complex value = from.Complex(i);
      if (IsInexact(to)) {
        result.SetComplex(i, value);
      } else {
        result.SetInt(i, IsPred(to) ? int64_t{value != 0.0} : FloatToInteger(value.real(), to));
      }
    } else if (IsInexact(to)) {
      Literal part(Shape::Scalar(ComponentType(to)));
      part.SetReal(0, static_cast<long double>(WideAt(from, i)));
      result.SetComplex(i, part.Real(0));
    } else {
      result.SetInt(i, from.Int(i));
    }
  }
  return result;
}

static Literal Evaluate(const Instruction& op, const Shape& shape,
                        absl::Span<const Literal> operands) {
  const Literal& first = operands.front();
  const Literal& last = operands.back();
  if (op.Is(Opcode::kConvert)) return Converted(first, op.shape.type());
  Literal result(shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    switch (op.opcode) {
      case Opcode::kClamp:
        Arithmetic(Opcode::kMaximum, first, operands[1], result, i);
        Arithmetic(Opcode::kMinimum, result, last, result, i);
        break;
      case Opcode::kCompare: result.SetInt(i, Compare(Comparison(op), first, last, i)); break;
      case Opcode::kComplex: result.SetComplex(i, {first.Real(i), last.Real(i)}); break;
      case Opcode::kIsFinite: result.SetInt(i, std::isfinite(first.Real(i))); break;
      case Opcode::kReducePrecision: ReducePrecision(op, first, result, i); break;
      case Opcode::kSelect:
        result.CopyElement(
            i, first.Int(first.shape().rank() == 0 ? 0 : i) != 0 ? operands[1] : last, i);
        break;
      default: Arithmetic(op.opcode, first, last, result, i);
    }
  }
  return result;
}

Literal ScalarOp(Opcode opcode, const Literal& a, const Literal& b) {
  Literal result(a.shape());
  Arithmetic(opcode, a, b, result, 0);
  return result;
}

Literal EvaluateElementwise(const Instruction& op, absl::Span<const Literal> operands) {
  return Evaluate(op, op.shape, operands);
}

Literal EvaluateOneElement(const Instruction& op, absl::Span<const Literal> scalars) {
  return Evaluate(op, Shape::Scalar(op.shape.type()), scalars);
}

}  // namespace hlov
