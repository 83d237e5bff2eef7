// Between numbers and the bits of a float type, for the types that C++ lacks.
#pragma once

#include "hlov/core/ir/element_type.h"

namespace hlov {

// A NaN loses its payload.
double DecodeFloat(const TypeInfo& format, uint64_t bits);

// Rounds once, to nearest even. `format.specials` says what becomes of a number out of range.
uint64_t EncodeFloat(const TypeInfo& format, long double value);

}  // namespace hlov
