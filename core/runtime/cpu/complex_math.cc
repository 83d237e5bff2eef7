#include "hlov/core/runtime/cpu/complex_math.h"

#include "hlov/core/base/status.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// These two avoid the cancellation of the plain formulas near zero.
Complex Expm1(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          z.imag() == 0 ? z.imag() : std::exp(z.real()) * std::sin(z.imag())};
}

Complex Log1p(Complex z) {
  if (std::abs(z) < 0.5) {
    return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::arg(1.0 + z)};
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
    default: HLOV_UNREACHABLE();
  }
}

}  // namespace hlov
