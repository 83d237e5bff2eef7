#include "hlov/oracles/interpreter/scalar_ops.h"

#include <bit>
#include <cmath>

namespace hlov {
namespace {

using Complex = std::complex<double>;

uint64_t IntegerPower(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

double Maximum(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

}  // namespace

Wide IntegerOp(Opcode opcode, ElementType type, Wide a, Wide b) {
  const int width = BitWidth(type);
  const auto bits = static_cast<uint64_t>(a & ((Wide{1} << width) - 1));
  const int shift = b < 0 || b > width ? width : static_cast<int>(b);
  switch (opcode) {
    case Opcode::kAbs: return a < 0 ? -a : a;
    case Opcode::kAdd: return a + b;
    case Opcode::kAnd: return a & b;
    case Opcode::kClz: return width - std::bit_width(bits);
    case Opcode::kDivide: return b == 0 ? -1 : a / b;
    case Opcode::kMaximum: return std::max(a, b);
    case Opcode::kMinimum: return std::min(a, b);
    case Opcode::kMulhi:
      return IsSigned(type) ? a * b >> width
                            : static_cast<Wide>(static_cast<unsigned __int128>(a) *
                                                    static_cast<unsigned __int128>(b) >>
                                                width);
    case Opcode::kMultiply: return Wide{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
    case Opcode::kNegate: return -a;
    case Opcode::kNot: return IsPred(type) ? 1 - a : ~a;
    case Opcode::kOr: return a | b;
    case Opcode::kPopcnt: return std::popcount(bits);
    case Opcode::kPower:
      if (b < 0 && a != 1 && a != -1) return 0;
      return IntegerPower(static_cast<uint64_t>(a), static_cast<uint64_t>(b));
    case Opcode::kRemainder: return b == 0 ? a : a % b;
    case Opcode::kShiftLeft: return Wide{bits} << shift;
    case Opcode::kShiftRightArithmetic:
      return (bits >> (width - 1) ? bits - (Wide{1} << width) : bits) >> shift;
    case Opcode::kShiftRightLogical: return Wide{bits} >> shift;
    case Opcode::kSign: return a < 0 ? -1 : a > 0 ? 1 : 0;
    case Opcode::kSubtract: return a - b;
    case Opcode::kXor: return a ^ b;
    default: HLOV_UNREACHABLE();
  }
}

double RealOp(Opcode opcode, double a, double b) {
  switch (opcode) {
    case Opcode::kAbs: return std::fabs(a);
    case Opcode::kAcos: return std::acos(a);
    case Opcode::kAcosh: return std::acosh(a);
    case Opcode::kAsin: return std::asin(a);
    case Opcode::kAsinh: return std::asinh(a);
    case Opcode::kAtanh: return std::atanh(a);
    case Opcode::kCosh: return std::cosh(a);
    case Opcode::kSinh: return std::sinh(a);
    case Opcode::kAdd: return a + b;
    case Opcode::kAtan2: return std::atan2(a, b);
    case Opcode::kCbrt: return std::cbrt(a);
    case Opcode::kCeil: return std::ceil(a);
    case Opcode::kCos: return std::cos(a);
    case Opcode::kDivide: return a / b;
    case Opcode::kErf: return std::erf(a);
    case Opcode::kExp: return std::exp(a);
    case Opcode::kExpm1: return std::expm1(a);
    case Opcode::kFloor: return std::floor(a);
    case Opcode::kImag: return 0;
    case Opcode::kLog: return std::log(a);
    case Opcode::kLog1p: return std::log1p(a);
    case Opcode::kLogistic: return 1 / (1 + std::exp(-a));
    case Opcode::kMaximum: return Maximum(a, b);
    case Opcode::kMinimum: return -Maximum(-a, -b);
    case Opcode::kMultiply: return a * b;
    case Opcode::kNegate: return -a;
    case Opcode::kPower: return std::pow(a, b);
    case Opcode::kReal: return a;
    case Opcode::kRemainder: return std::fmod(a, b);
    case Opcode::kRoundAway: return std::round(a);
    case Opcode::kRoundEven: return std::nearbyint(a);
    case Opcode::kRsqrt: return 1 / std::sqrt(a);
    case Opcode::kSign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Opcode::kSin: return std::sin(a);
    case Opcode::kSqrt: return std::sqrt(a);
    case Opcode::kSubtract: return a - b;
    case Opcode::kTan: return std::tan(a);
    case Opcode::kTanh: return std::tanh(a);
    default: HLOV_UNREACHABLE();
  }
}

std::partial_ordering Lexicographic(Complex a, Complex b) {
  return a.real() == b.real() ? a.imag() <=> b.imag() : a.real() <=> b.real();
}

Complex ComplexOp(Opcode opcode, Complex a, Complex b) {
  const double x = a.real();
  const double y = a.imag();
  switch (opcode) {
    case Opcode::kAbs: return std::hypot(x, y);
    case Opcode::kAcos: return std::acos(a);
    case Opcode::kAcosh: return std::acosh(a);
    case Opcode::kAsin: return std::asin(a);
    case Opcode::kAsinh: return std::asinh(a);
    case Opcode::kAtanh: return std::atanh(a);
    case Opcode::kCosh: return std::cosh(a);
    case Opcode::kSinh: return std::sinh(a);
    case Opcode::kAdd: return a + b;
    case Opcode::kAtan2:
      return Complex(0, -1) * std::log((b + Complex(0, 1) * a) / std::sqrt(a * a + b * b));
    case Opcode::kCos: return std::cos(a);
    case Opcode::kDivide: return a / b;
    case Opcode::kExp: return std::exp(a);
    case Opcode::kExpm1:
      return {std::expm1(x) * std::cos(y) - 2 * std::sin(y / 2) * std::sin(y / 2),
              y == 0 ? y : std::exp(x) * std::sin(y)};
    case Opcode::kImag: return y;
    case Opcode::kLog: return std::log(a);
    case Opcode::kLog1p:
      if (!(std::hypot(x, y) < 0.5)) return std::log(1.0 + a);
      return {std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, 1 + x)};
    case Opcode::kLogistic: return Complex(1) / (1.0 + std::exp(-a));
    case Opcode::kMaximum: return Lexicographic(a, b) >= 0 ? a : b;
    case Opcode::kMinimum: return Lexicographic(a, b) <= 0 ? a : b;
    case Opcode::kMultiply: return {x * b.real() - y * b.imag(), x * b.imag() + y * b.real()};
    case Opcode::kNegate: return -a;
    case Opcode::kPower: return b == 0.0 ? 1 : std::pow(a, b);
    case Opcode::kReal: return x;
    case Opcode::kRsqrt: return Complex(1) / std::sqrt(a);
    case Opcode::kSign: return a == 0.0 ? a : a / std::hypot(x, y);
    case Opcode::kSin: return std::sin(a);
    case Opcode::kSqrt: return std::sqrt(a);
    case Opcode::kSubtract: return a - b;
    case Opcode::kTan: return std::tan(a);
    case Opcode::kTanh: return std::tanh(a);
    default: HLOV_UNREACHABLE();
  }
}

bool Satisfies(std::partial_ordering order, Direction direction) {
  switch (direction) {
    case Direction::kEq: return order == 0;
    case Direction::kNe: return order != 0;
    case Direction::kLt: return order < 0;
    case Direction::kLe: return order <= 0;
    case Direction::kGt: return order > 0;
    case Direction::kGe: return order >= 0;
  }
  HLOV_UNREACHABLE();
}

int64_t FloatToInteger(double value, ElementType type) {
  const long double count = std::ldexp(1.0L, BitWidth(type));
  const long double low = IsSigned(type) ? -count / 2 : 0;
  if (std::isnan(value)) return 0;
  return static_cast<int64_t>(
      static_cast<Wide>(std::clamp<long double>(value, low, low + count - 1)));
}

}  // namespace hlov
