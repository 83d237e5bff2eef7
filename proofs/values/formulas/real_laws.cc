#include "hlov/proofs/values/formulas/real_laws.h"

#include <cmath>

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {
namespace {

using enum Opcode;

constexpr double kMaxWholePower = 64;
// A compiler folds a function with its own math library.
constexpr int kRoundingsPerFunction = 4;

bool IsContinuous(Opcode opcode) {
  constexpr Opcode kWithJumps[] = {kAtan2,     kCeil,      kFloor, kRemainder,
                                   kRoundAway, kRoundEven, kSign,  kTan};
  return !absl::c_linear_search(kWithJumps, opcode);
}

Expr FoldConstants(Opcode opcode, ElementType type, Expr x, Expr y) {
  const std::optional<Coefficient> a = AsRealNumber(x);
  const std::optional<Coefficient> b = AsRealNumber(y);
  if (!a || !b || (!IsContinuous(opcode) && a->error + b->error > 0)) return nullptr;
  const double value = RealOp(opcode, a->value, b->value);
  double error = 0;
  for (const double sign : {-1, 1}) {
    const double by_a = RealOp(opcode, a->value + sign * a->error, b->value) - value;
    const double by_b = RealOp(opcode, a->value, b->value + sign * b->error) - value;
    const double moved = std::fabs(by_a) + std::fabs(by_b);
    if (!std::isfinite(moved)) return nullptr;
    error = std::max(error, moved);
  }
  for (int i = 0; i < kRoundingsPerFunction; ++i) error = WithRoundingError(type, value, error);
  return RealNumber(*x->table, value, error);
}

// Arithmetic in one declared type.
class Reals {
 public:
  Reals(FormulaTable& table, ElementType type) : table_(table), type_(type) {}

  // The ops that are other ops in disguise.
  Expr Define(Opcode opcode, Expr a, Expr b) const {
    if (opcode == kAdd) return Add(type_, a, b);
    if (opcode == kMultiply) return Multiply(type_, a, b);
    if (opcode == kNegate) return Times(a, -1);
    if (opcode == kSubtract) return Add(type_, a, Times(b, -1));
    if (opcode == kDivide) return Multiply(type_, a, Inverse(b));
    if (opcode == kReal) return a;
    if (opcode == kRsqrt) return Inverse(Of(kSqrt, a));
    if (opcode == kExpm1) return Plus(Of(kExp, a), -1);
    if (opcode == kLog1p) return Of(kLog, Plus(a, 1));
    if (opcode == kLogistic) return Inverse(Plus(Of(kExp, Times(a, -1)), 1));
    if (opcode == kTanh) return Plus(Times(Of(kLogistic, Times(a, 2)), 2), -1);
    return nullptr;
  }

  Expr Simplify(Opcode opcode, Expr a, Expr b) const {
    if ((opcode == kExp && a->Is(kLog)) || (opcode == kLog && a->Is(kExp))) return a->operands[0];
    if (opcode == kLog && a->Is(kSqrt)) return Times(Of(kLog, a->operands[0]), 0.5);
    if (opcode == kPower) return SimplifyPower(a, b);
    if (opcode == kAbs && (a->Is(kAbs) || a->Is(kExp) || a->Is(kSqrt))) return a;

    if (a->polynomial.size() != 1) return nullptr;
    Monomial monomial = a->polynomial[0];
    if (opcode == kAbs && monomial.coefficient.value != 1) {
      const Expr size =
          RealNumber(table_, std::fabs(monomial.coefficient.value), monomial.coefficient.error);
      monomial.coefficient = Coefficient();
      const Expr unscaled = FromMonomial(table_, type_, monomial);
      if (unscaled != a) return Multiply(type_, size, Of(kAbs, unscaled));
    }
    if (monomial.factors.size() != 1 || a->polynomial[0].coefficient.value != 1) return nullptr;
    const auto [base, exponent] = monomial.factors[0];
    if (opcode == kSqrt && exponent == 2) return Of(kAbs, base);
    if (opcode == kSqrt && exponent == -1) return Inverse(Of(kSqrt, base));
    if (opcode == kLog && exponent == -1) return Times(Of(kLog, base), -1);
    return nullptr;
  }

 private:
  Expr Of(Opcode opcode, Expr x) const { return Apply(opcode, type_, {x}); }
  Expr Plus(Expr x, double number) const { return Add(type_, x, RealNumber(table_, number)); }
  Expr Times(Expr x, double number) const { return Multiply(type_, x, RealNumber(table_, number)); }
  Expr Inverse(Expr x) const { return Power(type_, x, -1); }

  Expr SimplifyPower(Expr base, Expr power) const {
    if (base->Is(kExp)) return Of(kExp, Multiply(type_, base->operands[0], power));
    const std::optional<Coefficient> number = AsRealNumber(power);
    if (!number || std::fabs(number->value) > kMaxWholePower) return nullptr;
    const double halves = 2 * number->value;
    if (halves != std::floor(halves)) return nullptr;
    const auto count = static_cast<int64_t>(halves);
    return count % 2 == 0 ? Power(type_, base, count / 2) : Power(type_, Of(kSqrt, base), count);
  }

  FormulaTable& table_;
  ElementType type_;
};

}  // namespace

Expr ApplyRealLaw(Opcode opcode, ElementType type, const Exprs& operands) {
  if (operands.size() > 2) return nullptr;
  const Expr a = operands.front();
  const Expr b = operands.back();
  // Only the constants that are not finite keep this kind. No law holds of them.
  const bool has_special =
      a->kind == Formula::Kind::kConstant || b->kind == Formula::Kind::kConstant;
  if (has_special) return nullptr;
  const Reals reals(*a->table, type);
  if (const Expr defined = reals.Define(opcode, a, b)) return defined;
  if (const Expr folded = FoldConstants(opcode, type, a, b)) return folded;
  return reals.Simplify(opcode, a, b);
}

Expr ConvertReal(Expr operand, ElementType type) {
  FormulaTable& table = *operand->table;
  const std::optional<Coefficient> number = AsRealNumber(operand);
  if (IsFloat(type)) {
    if (!number) return operand;
    return RealNumber(table, number->value, WithRoundingError(type, number->value, number->error));
  }
  if (!number || number->error > 0) return nullptr;
  return Constant(table, Converted(Literal::OfNumber(ElementType::kF64, number->value), type));
}

}  // namespace hlov::formulas
