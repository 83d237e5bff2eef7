// Sums and products of integers modulo 2^n, and of real numbers, as polynomials over the formulas
// that are neither. So (x + 3) + 5 and 8 + x are one formula, as are x / (y * z) and x / y / z.
//
// Each function takes the type that the module declares for the result. For reals it says how far
// a compiler may round a constant that it folds.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

inline bool IsRing(const FormulaTable& table, ElementType type) {
  return IsInteger(type) || table.IsReal(type);
}

Polynomial AsPolynomial(Expr formula);
// Only the monomial's factors need be in order.
Expr FromMonomial(FormulaTable& table, ElementType type, Monomial monomial);
// The value of an integer's coefficient that is nearest to zero.
int64_t SignedCoefficient(const Coefficient& coefficient, ElementType type);

Expr WholeNumber(FormulaTable& table, ElementType type, int64_t number);
// A finite one.
Expr RealNumber(FormulaTable& table, double value, double error = 0);
// None unless the formula is a finite real constant.
std::optional<Coefficient> AsRealNumber(Expr formula);
// How far rounding to the type may move a value that has this error already.
double WithRoundingError(ElementType type, long double value, double error);

Expr Add(ElementType type, Expr a, Expr b);
// Adding them one by one would put every partial sum in the table, which takes quadratic time.
Expr Sum(FormulaTable& table, ElementType type, absl::Span<const Expr> addends);
Expr Multiply(ElementType type, Expr a, Expr b);
// Only a real may have a negative exponent.
Expr Power(ElementType type, Expr base, int64_t exponent);

// 1 where the condition holds, and otherwise 0.
Expr Indicator(ElementType type, Expr condition);
bool IsIndicator(Expr formula);

}  // namespace hlov::formulas
