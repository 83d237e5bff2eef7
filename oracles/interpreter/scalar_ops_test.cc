// Compiled code computes complex functions by the same formulas as the interpreter, so comparing
// the two cannot show a wrong formula. These tests hold the interpreter to each function's
// definition, worked out in long double.
#include "hlov/oracles/interpreter/scalar_ops.h"

#include <gtest/gtest.h>

#include <map>
#include <numbers>

namespace hlov {
namespace {

using Complex = std::complex<double>;
using Precise = std::complex<long double>;
using Definition = Precise (*)(Precise a, Precise b);

constexpr Precise kI = {0, 1};
constexpr Precise kOne = 1;
// A few dozen roundings of a double.
constexpr long double kTolerance = 1e-14;

// Off the branch cuts and away from poles, in each quadrant, and on both sides of the modulus at
// which log-plus-one changes its formula.
constexpr Complex kPoints[] = {{0.3, 0.2},  {-0.25, 0.35}, {-0.1, -0.4}, {0.45, -0.15},
                               {1.5, 0.75}, {-2, 1.25},    {-0.7, -1.1}, {2.5, -3}};

Precise Sinh(Precise a) { return (std::exp(a) - std::exp(-a)) / 2.0L; }
Precise Cosh(Precise a) { return (std::exp(a) + std::exp(-a)) / 2.0L; }
Precise Asinh(Precise a) { return std::log(a + std::sqrt(a * a + kOne)); }
bool IsBelow(Precise a, Precise b) {
  return std::pair(a.real(), a.imag()) < std::pair(b.real(), b.imag());
}

// The angle whose sine and cosine are a / r and b / r, where r is the principal root of a^2 + b^2.
// The arc tangent gives it up to a half turn.
Precise Atan2(Precise a, Precise b) {
  constexpr long double kHalfTurn = std::numbers::pi_v<long double>;
  const Precise cosine = b / std::sqrt(a * a + b * b);
  const Precise angle = std::atan(a / b);
  if (std::abs(std::cos(angle) - cosine) < std::abs(std::cos(angle) + cosine)) return angle;
  return angle.real() > 0 ? angle - kHalfTurn : angle + kHalfTurn;
}

const std::map<Opcode, Definition>& Definitions() {
  using P = Precise;
  static const std::map<Opcode, Definition> definitions = {
      {Opcode::kAbs, [](P a, P) { return P(std::sqrt(std::norm(a))); }},
      {Opcode::kAcos,
       [](P a, P) { return std::numbers::pi_v<long double> / 2 + kI * Asinh(kI * a); }},
      {Opcode::kAcosh,
       [](P a, P) { return std::log(a + std::sqrt(a + kOne) * std::sqrt(a - kOne)); }},
      {Opcode::kAdd, [](P a, P b) { return a + b; }},
      {Opcode::kAsin, [](P a, P) { return -kI * Asinh(kI * a); }},
      {Opcode::kAsinh, [](P a, P) { return Asinh(a); }},
      {Opcode::kAtan2, Atan2},
      {Opcode::kAtanh, [](P a, P) { return (std::log(kOne + a) - std::log(kOne - a)) / 2.0L; }},
      {Opcode::kCos, [](P a, P) { return Cosh(kI * a); }},
      {Opcode::kCosh, [](P a, P) { return Cosh(a); }},
      {Opcode::kDivide, [](P a, P b) { return a * std::conj(b) / std::norm(b); }},
      {Opcode::kExp, [](P a, P) { return std::polar(std::exp(a.real()), a.imag()); }},
      {Opcode::kExpm1, [](P a, P) { return std::exp(a) - kOne; }},
      {Opcode::kImag, [](P a, P) { return P(a.imag()); }},
      {Opcode::kLog, [](P a, P) { return P(std::log(std::abs(a)), std::arg(a)); }},
      {Opcode::kLog1p, [](P a, P) { return std::log(kOne + a); }},
      {Opcode::kLogistic, [](P a, P) { return (kOne + std::tanh(a / 2.0L)) / 2.0L; }},
      {Opcode::kMaximum, [](P a, P b) { return IsBelow(a, b) ? b : a; }},
      {Opcode::kMinimum, [](P a, P b) { return IsBelow(a, b) ? a : b; }},
      {Opcode::kMultiply, [](P a, P b) { return a * b; }},
      {Opcode::kNegate, [](P a, P) { return -a; }},
      {Opcode::kPower, [](P a, P b) { return std::exp(b * std::log(a)); }},
      {Opcode::kReal, [](P a, P) { return P(a.real()); }},
      {Opcode::kRsqrt, [](P a, P) { return std::exp(-std::log(a) / 2.0L); }},
      {Opcode::kSign, [](P a, P) { return std::polar(1.0L, std::arg(a)); }},
      {Opcode::kSin, [](P a, P) { return -kI * Sinh(kI * a); }},
      {Opcode::kSinh, [](P a, P) { return Sinh(a); }},
      {Opcode::kSqrt, [](P a, P) { return std::exp(std::log(a) / 2.0L); }},
      {Opcode::kSubtract, [](P a, P b) { return a - b; }},
      {Opcode::kTan, [](P a, P) { return -kI * Sinh(kI * a) / Cosh(kI * a); }},
      {Opcode::kTanh, [](P a, P) { return Sinh(a) / Cosh(a); }},
  };
  return definitions;
}

long double RelativeError(Complex actual, Precise expected) {
  if (Precise(actual) == expected) return 0;
  return std::abs(Precise(actual) - expected) / std::abs(expected);
}

TEST(ComplexOpTest, AgreesWithTheDefinitionsAtOrdinaryPoints) {
  for (const auto& [opcode, definition] : Definitions()) {
    for (const Complex a : kPoints) {
      for (const Complex b : kPoints) {
        EXPECT_LE(RelativeError(ComplexOp(opcode, a, b), definition(a, b)), kTolerance)
            << Info(opcode).name << " of " << a << " and " << b;
      }
    }
  }
}

TEST(ComplexOpTest, EveryComplexFunctionHasADefinitionHere) {
  constexpr Opcode kNotArithmetic[] = {Opcode::kClamp, Opcode::kCompare, Opcode::kConvert,
                                       Opcode::kSelect};
  for (const OpInfo& info : kOps) {
    if (!IsElementwise(info.opcode) || !Accepts(info.opcode, ElementType::kC128)) continue;
    if (absl::c_linear_search(kNotArithmetic, info.opcode)) continue;
    EXPECT_TRUE(Definitions().contains(info.opcode)) << info.name;
  }
}

// Here even a long double cancels, so the reference is the start of each Taylor series.
TEST(ComplexOpTest, Expm1AndLog1pKeepTheirDigitsNearZero) {
  for (const Complex point : kPoints) {
    const Complex tiny = point * 1e-9;
    const Precise a = tiny;
    EXPECT_LE(RelativeError(ComplexOp(Opcode::kExpm1, tiny, tiny), a + a * a / 2.0L), kTolerance)
        << tiny;
    EXPECT_LE(RelativeError(ComplexOp(Opcode::kLog1p, tiny, tiny), a - a * a / 2.0L), kTolerance)
        << tiny;
  }
}

}  // namespace
}  // namespace hlov
