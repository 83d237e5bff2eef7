#include "hlov/oracles/interpreter/scalar_ops.h"

#include <bit>
#include <cmath>

namespace hlov {
namespace {

using Complex = std::complex<double>;

// By squaring, modulo 2^64.
uint64_t IntegerPower(Int128 a, Int128 b) {
  // The true result is a fraction, which truncates to zero.
  if (b < 0 && a != 1 && a != -1) return 0;
  auto square = static_cast<uint64_t>(a);
  uint64_t result = 1;
  for (auto exponent = static_cast<uint64_t>(b); exponent != 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= square;
    square *= square;
  }
  return result;
}

Int128 HighHalfOfProduct(ElementType type, Int128 a, Int128 b) {
  if (IsSigned(type)) return (a * b) >> BitWidth(type);
  // A product of two u64 needs all 128 bits.
  const auto product = static_cast<unsigned __int128>(a) * static_cast<unsigned __int128>(b);
  return static_cast<Int128>(product >> BitWidth(type));
}

Int128 SignExtended(uint64_t bits, int width) {
  const bool is_negative = (bits >> (width - 1)) != 0;
  return is_negative ? bits - (Int128{1} << width) : bits;
}

// A zero keeps its sign, and a NaN stays one.
template <typename Number>
Number Sign(Number a) {
  if (a > 0) return 1;
  if (a < 0) return -1;
  return a;
}

// Passes NaN on, and puts -0 below +0.
double Maximum(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  if (a == b) return std::signbit(b) ? a : b;
  return a > b ? a : b;
}

Complex ComplexAtan2(Complex a, Complex b) {
  const Complex on_unit_circle = (b + Complex(0, 1) * a) / std::sqrt(a * a + b * b);
  return Complex(0, -1) * std::log(on_unit_circle);
}

// The real part is exp(x) cos(y) - 1, arranged so that nothing cancels near zero.
Complex ComplexExpm1(Complex a) {
  const double x = a.real();
  const double y = a.imag();
  const double real = std::expm1(x) * std::cos(y) - 2 * std::sin(y / 2) * std::sin(y / 2);
  // On the real axis, an infinite exp(x) must not make a NaN.
  const double imaginary = y == 0 ? y : std::exp(x) * std::sin(y);
  return {real, imaginary};
}

Complex ComplexLog1p(Complex a) {
  // Further from zero, forming 1 + a loses nothing that matters.
  constexpr double kNearZero = 0.5;
  const double x = a.real();
  const double y = a.imag();
  const bool is_near_zero = std::hypot(x, y) < kNearZero;
  if (!is_near_zero) return std::log(1.0 + a);
  const double squared_modulus_minus_one = x * (2 + x) + y * y;
  return {std::log1p(squared_modulus_minus_one) / 2, std::atan2(y, 1 + x)};
}

}  // namespace

Int128 IntegerOp(Opcode opcode, ElementType type, Int128 a, Int128 b) {
  const int width = BitWidth(type);
  const auto bits = static_cast<uint64_t>(a & ((Int128{1} << width) - 1));
  // Any amount that is out of range shifts all the bits out.
  const int shift = b < 0 || b > width ? width : static_cast<int>(b);
  switch (opcode) {
    HLOV_CASES_BUT_ELEMENTWISE
    HLOV_UNREACHABLE();

    case Opcode::kAbs: return a < 0 ? -a : a;
    case Opcode::kAdd: return a + b;
    case Opcode::kAnd: return a & b;
    case Opcode::kClz: return width - std::bit_width(bits);
    case Opcode::kDivide: return b == 0 ? -1 : a / b;
    case Opcode::kMaximum: return std::max(a, b);
    case Opcode::kMinimum: return std::min(a, b);
    case Opcode::kMulhi: return HighHalfOfProduct(type, a, b);
    case Opcode::kMultiply: return Int128{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
    case Opcode::kNegate: return -a;
    case Opcode::kNot: return IsPred(type) ? 1 - a : ~a;
    case Opcode::kOr: return a | b;
    case Opcode::kPopcnt: return std::popcount(bits);
    case Opcode::kPower: return IntegerPower(a, b);
    case Opcode::kRemainder: return b == 0 ? a : a % b;
    case Opcode::kShiftLeft: return Int128{bits} << shift;
    case Opcode::kShiftRightArithmetic: return SignExtended(bits, width) >> shift;
    case Opcode::kShiftRightLogical: return Int128{bits} >> shift;
    case Opcode::kSign: return Sign(a);
    case Opcode::kSubtract: return a - b;
    case Opcode::kXor: return a ^ b;

    // The verifier refuses these on integers.
    case Opcode::kAcos:
    case Opcode::kAcosh:
    case Opcode::kAsin:
    case Opcode::kAsinh:
    case Opcode::kAtan2:
    case Opcode::kAtanh:
    case Opcode::kCbrt:
    case Opcode::kCeil:
    case Opcode::kCos:
    case Opcode::kCosh:
    case Opcode::kErf:
    case Opcode::kExp:
    case Opcode::kExpm1:
    case Opcode::kFloor:
    case Opcode::kImag:
    case Opcode::kLog:
    case Opcode::kLog1p:
    case Opcode::kLogistic:
    case Opcode::kReal:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kRsqrt:
    case Opcode::kSin:
    case Opcode::kSinh:
    case Opcode::kSqrt:
    case Opcode::kTan:
    case Opcode::kTanh:
    // These are in elementwise.cc.
    case Opcode::kClamp:
    case Opcode::kCompare:
    case Opcode::kComplex:
    case Opcode::kConvert:
    case Opcode::kIsFinite:
    case Opcode::kReducePrecision:
    case Opcode::kSelect: break;
  }
  HLOV_UNREACHABLE();
}

double RealOp(Opcode opcode, double a, double b) {
  switch (opcode) {
    HLOV_CASES_BUT_ELEMENTWISE
    HLOV_UNREACHABLE();

    case Opcode::kAbs: return std::fabs(a);
    case Opcode::kAcos: return std::acos(a);
    case Opcode::kAcosh: return std::acosh(a);
    case Opcode::kAdd: return a + b;
    case Opcode::kAsin: return std::asin(a);
    case Opcode::kAsinh: return std::asinh(a);
    case Opcode::kAtan2: return std::atan2(a, b);
    case Opcode::kAtanh: return std::atanh(a);
    case Opcode::kCbrt: return std::cbrt(a);
    case Opcode::kCeil: return std::ceil(a);
    case Opcode::kCos: return std::cos(a);
    case Opcode::kCosh: return std::cosh(a);
    case Opcode::kDivide: return a / b;
    case Opcode::kErf: return std::erf(a);
    case Opcode::kExp: return std::exp(a);
    case Opcode::kExpm1: return std::expm1(a);
    case Opcode::kFloor: return std::floor(a);
    case Opcode::kImag: return 0;
    case Opcode::kLog1p: return std::log1p(a);
    case Opcode::kLog: return std::log(a);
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
    case Opcode::kSign: return Sign(a);
    case Opcode::kSin: return std::sin(a);
    case Opcode::kSinh: return std::sinh(a);
    case Opcode::kSqrt: return std::sqrt(a);
    case Opcode::kSubtract: return a - b;
    case Opcode::kTan: return std::tan(a);
    case Opcode::kTanh: return std::tanh(a);

    // The verifier refuses these on floats.
    case Opcode::kAnd:
    case Opcode::kClz:
    case Opcode::kMulhi:
    case Opcode::kNot:
    case Opcode::kOr:
    case Opcode::kPopcnt:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
    case Opcode::kXor:
    // These are in elementwise.cc.
    case Opcode::kClamp:
    case Opcode::kCompare:
    case Opcode::kComplex:
    case Opcode::kConvert:
    case Opcode::kIsFinite:
    case Opcode::kReducePrecision:
    case Opcode::kSelect: break;
  }
  HLOV_UNREACHABLE();
}

std::partial_ordering Lexicographic(Complex a, Complex b) {
  return a.real() == b.real() ? a.imag() <=> b.imag() : a.real() <=> b.real();
}

Complex ComplexOp(Opcode opcode, Complex a, Complex b) {
  const double x = a.real();
  const double y = a.imag();
  switch (opcode) {
    HLOV_CASES_BUT_ELEMENTWISE
    HLOV_UNREACHABLE();

    case Opcode::kAbs: return std::hypot(x, y);
    case Opcode::kAcos: return std::acos(a);
    case Opcode::kAcosh: return std::acosh(a);
    case Opcode::kAdd: return a + b;
    case Opcode::kAsin: return std::asin(a);
    case Opcode::kAsinh: return std::asinh(a);
    case Opcode::kAtan2: return ComplexAtan2(a, b);
    case Opcode::kAtanh: return std::atanh(a);
    case Opcode::kCos: return std::cos(a);
    case Opcode::kCosh: return std::cosh(a);
    case Opcode::kDivide: return a / b;
    case Opcode::kExp: return std::exp(a);
    case Opcode::kExpm1: return ComplexExpm1(a);
    case Opcode::kImag: return y;
    case Opcode::kLog1p: return ComplexLog1p(a);
    case Opcode::kLog: return std::log(a);
    case Opcode::kLogistic: return Complex(1) / (1.0 + std::exp(-a));
    case Opcode::kMaximum: return Lexicographic(a, b) >= 0 ? a : b;
    case Opcode::kMinimum: return Lexicographic(a, b) <= 0 ? a : b;
    case Opcode::kMultiply: return TextbookProduct(a, b);
    case Opcode::kNegate: return -a;
    case Opcode::kPower: return b == 0.0 ? 1 : std::pow(a, b);
    case Opcode::kReal: return x;
    case Opcode::kRsqrt: return Complex(1) / std::sqrt(a);
    case Opcode::kSign: return a == 0.0 ? a : a / std::hypot(x, y);
    case Opcode::kSin: return std::sin(a);
    case Opcode::kSinh: return std::sinh(a);
    case Opcode::kSqrt: return std::sqrt(a);
    case Opcode::kSubtract: return a - b;
    case Opcode::kTan: return std::tan(a);
    case Opcode::kTanh: return std::tanh(a);

    // The verifier refuses these on complex numbers.
    case Opcode::kAnd:
    case Opcode::kCbrt:
    case Opcode::kCeil:
    case Opcode::kClz:
    case Opcode::kErf:
    case Opcode::kFloor:
    case Opcode::kMulhi:
    case Opcode::kNot:
    case Opcode::kOr:
    case Opcode::kPopcnt:
    case Opcode::kRemainder:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
    case Opcode::kXor:
    // These are in elementwise.cc.
    case Opcode::kClamp:
    case Opcode::kCompare:
    case Opcode::kComplex:
    case Opcode::kConvert:
    case Opcode::kIsFinite:
    case Opcode::kReducePrecision:
    case Opcode::kSelect: break;
  }
  HLOV_UNREACHABLE();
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
  if (std::isnan(value)) return 0;
  // A long double holds the limits of every integer type exactly.
  const long double count = std::ldexp(1.0L, BitWidth(type));
  const long double lowest = IsSigned(type) ? -count / 2 : 0;
  const long double highest = lowest + count - 1;
  const long double saturated = std::clamp<long double>(value, lowest, highest);
  return static_cast<int64_t>(static_cast<Int128>(saturated));
}

}  // namespace hlov
