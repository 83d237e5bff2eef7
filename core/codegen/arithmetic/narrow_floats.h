// Floats narrower than f32. In registers they are their bits in an integer, and each op decodes its
// operands, works in f32, and rounds the result once.
#pragma once

#include "hlov/core/codegen/ir_element.h"

namespace hlov::codegen {

// An element of any float type as a float or double. Exact.
llvm::Value* DecodeFloat(llvm::IRBuilderBase& builder, llvm::Value* value, ElementType type);

// Rounds a float or double to an element of any float type: once, and to nearest even.
llvm::Value* EncodeFloat(llvm::IRBuilderBase& builder, llvm::Value* value, ElementType type);

// Rounds an integer to the nearest multiple of 2^dropped_bits, and to an even one in a tie. On the
// bits of a float that rounds the mantissa, and a carry goes rightly into the exponent.
llvm::Value* RoundLowBits(llvm::IRBuilderBase& builder, llvm::Value* bits, int dropped_bits);

}  // namespace hlov::codegen
