// The arithmetic of the elementwise ops, on bare numbers. A unary op ignores `b`.
// Both the reference interpreter and the lazy evaluator take it from here.
#pragma once

#include <compare>
#include <complex>

#include "hlov/core/ir/op_views.h"

namespace hlov {

// Wide enough for every value of every integer type, so no intermediate result overflows.
using Int128 = __int128;

// The caller keeps the low bits of the result.
Int128 IntegerOp(Opcode opcode, ElementType type, Int128 a, Int128 b);
// The caller rounds the result to its type.
double RealOp(Opcode opcode, double a, double b);
std::complex<double> ComplexOp(Opcode opcode, std::complex<double> a, std::complex<double> b);

// Unlike operator*, this does not try to recover an infinity from a NaN.
inline std::complex<double> TextbookProduct(std::complex<double> a, std::complex<double> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// By the real parts, and then by the imaginary ones.
std::partial_ordering Lexicographic(std::complex<double> a, std::complex<double> b);
bool Satisfies(std::partial_ordering order, Direction direction);

// Truncates toward zero and saturates; NaN gives zero.
int64_t FloatToInteger(double value, ElementType type);

}  // namespace hlov
