#pragma once

#include <complex>

#include "hlov/core/ir/opcode.h"

namespace hlov {

// The complex ops that compiled code does not do inline. Unary ones ignore `b`.
std::complex<double> ComplexFunction(Opcode opcode, std::complex<double> a, std::complex<double> b);

}  // namespace hlov
