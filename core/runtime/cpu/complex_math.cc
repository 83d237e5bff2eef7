#include "hlov/core/runtime/cpu/complex_math.h"

#include "hlov/core/base/status.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// The plain formula cancels near zero. With z = x + iy, the real part exp(x) cos(y) - 1 is
// expm1(x) cos(y) - 2 sin(y/2)^2.
Complex Expm1(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  const double real = std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine;
  // A real argument gives a real result, even where exp overflows.
  if (z.imag() == 0) return {real, z.imag()};
  return {real, std::exp(z.real()) * std::sin(z.imag())};
}

// Near zero, 1 + z would round z's low bits away. There the real part log|1 + z| is taken as
// log1p(2x + x^2 + y^2) / 2.
Complex Log1p(Complex z) {
  constexpr double kNearZero = 0.5;
  if (std::abs(z) < kNearZero) {
    const double norm_less_one = z.real() * (2 + z.real()) + z.imag() * z.imag();
    return {std::log1p(norm_less_one) / 2, std::arg(1.0 + z)};
  }
  return std::log(1.0 + z);
}

}  // namespace

Complex ComplexFunction(Opcode opcode, Complex a, Complex b) {
  constexpr Complex kOne(1, 0);
  constexpr Complex kI(0, 1);
  constexpr Complex kMinusI(0, -1);
  switch (opcode) {
    case Opcode::kAbs: return std::abs(a);
    case Opcode::kAcos: return std::acos(a);
    case Opcode::kAcosh: return std::acosh(a);
    case Opcode::kAsin: return std::asin(a);
    case Opcode::kAsinh: return std::asinh(a);
    case Opcode::kAtanh: return std::atanh(a);
    case Opcode::kCosh: return std::cosh(a);
    case Opcode::kSinh: return std::sinh(a);
    case Opcode::kAtan2: return kMinusI * std::log((b + kI * a) / std::sqrt(a * a + b * b));
    case Opcode::kCos: return std::cos(a);
    case Opcode::kDivide: return a / b;
    case Opcode::kExp: return std::exp(a);
    case Opcode::kExpm1: return Expm1(a);
    case Opcode::kLog: return std::log(a);
    case Opcode::kLog1p: return Log1p(a);
    case Opcode::kLogistic: return kOne / (1.0 + std::exp(-a));
    case Opcode::kPower: return b == 0.0 ? kOne : std::pow(a, b);
    case Opcode::kRsqrt: return kOne / std::sqrt(a);
    case Opcode::kSign: return a == 0.0 ? a : a / std::abs(a);
    case Opcode::kSin: return std::sin(a);
    case Opcode::kSqrt: return std::sqrt(a);
    case Opcode::kTan: return std::tan(a);
    case Opcode::kTanh: return std::tanh(a);
    // These are done inline, or take no complex operand.
    case Opcode::kAdd:
    case Opcode::kAnd:
    case Opcode::kCbrt:
    case Opcode::kCeil:
    case Opcode::kClamp:
    case Opcode::kClz:
    case Opcode::kCompare:
    case Opcode::kComplex:
    case Opcode::kConvert:
    case Opcode::kErf:
    case Opcode::kFloor:
    case Opcode::kImag:
    case Opcode::kIsFinite:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
    case Opcode::kMulhi:
    case Opcode::kMultiply:
    case Opcode::kNegate:
    case Opcode::kNot:
    case Opcode::kOr:
    case Opcode::kPopcnt:
    case Opcode::kReal:
    case Opcode::kReducePrecision:
    case Opcode::kRemainder:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kSelect:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
    case Opcode::kSubtract:
    case Opcode::kXor: HLOV_CASES_BUT_ELEMENTWISE break;
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov
