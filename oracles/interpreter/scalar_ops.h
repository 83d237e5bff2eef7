// The arithmetic of the elementwise ops, on bare numbers. A unary op ignores `b`.
#pragma once

#include <compare>
#include <complex>

#include "hlov/core/ir/op_views.h"

namespace hlov {

// Wide enough for every value of every integer type, so no intermediate result overflows.
using Wide = __int128;

// The caller keeps the low bits of the result.
Wide IntegerOp(Opcode opcode, ElementType type, Wide a, Wide b);
// The caller rounds the result to its type.
double RealOp(Opcode opcode, double a, double b);
std::complex<double> ComplexOp(Opcode opcode, std::complex<double> a, std::complex<double> b);

std::partial_ordering Lexicographic(std::complex<double> a, std::complex<double> b);
bool Satisfies(std::partial_ordering order, Direction direction);

// Truncates toward zero and saturates; NaN gives zero.
int64_t FloatToInteger(double value, ElementType type);

}  // namespace hlov
