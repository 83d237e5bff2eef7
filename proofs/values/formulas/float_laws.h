// The laws of float arithmetic that hold bit for bit, with one NaN standing for another.
// float_laws_test.cc checks each of them on every value, or pair of values, of narrow types.
//
//   x + -0 = x    x - 0 = x    x * 1 = x    x / 1 = x          in any type with a zero
//
//   --x = x    |-x| = ||x|| = |x|    x - y = x + -y            in the IEEE types
//   -x * y = -(x * y), and so for x / y and either operand
//   x + x = x * 2    x / 2^k = x * 2^-k
//
// scalars.cc adds that sums and products commute, that maximum and minimum are associative,
// commutative and idempotent, and that a conversion which loses nothing can be skipped.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

// Null if no law applies. A unary op has its operand twice.
Expr ApplyFloatLaw(Opcode opcode, Expr a, Expr b);

// True if converting from `narrow` to `wide` keeps every value.
bool HoldsEveryValueOf(ElementType wide, ElementType narrow);

}  // namespace hlov::formulas
