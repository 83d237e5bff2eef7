// Float ops as functions of real numbers. Each law holds wherever both of its sides are defined.
//
//   Arithmetic, whole powers           polynomials.h
//   rsqrt(x) = 1 / sqrt(x)             x^0.5 = sqrt(x)           sqrt(x * x) = |x|
//   expm1(x) = exp(x) - 1              log1p(x) = log(1 + x)     log(exp(x)) = exp(log(x)) = x
//   logistic(x) = 1 / (1 + exp(-x))    tanh(x) = 2 logistic(2x) - 1
//   log(sqrt(x)) = log(x) / 2          |c * x| = |c| * |x|       exp(x)^y = exp(x * y)
//
// A conversion between float types changes nothing. An op on an infinite or NaN constant is
// uninterpreted, except that the infinities are the identities of maximum and minimum.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

// Each gives null if no law applies.
Expr ApplyRealLaw(Opcode opcode, ElementType type, const Exprs& operands);
Expr ConvertReal(Expr operand, ElementType type);

}  // namespace hlov::formulas
