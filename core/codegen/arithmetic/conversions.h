// Changes of an element's type. All give the interpreter's bits.
#pragma once

#include "hlov/core/codegen/ir_element.h"

namespace hlov::codegen {

// As HLO's convert: a float saturates to an integer's range, and NaN becomes zero.
IrElement Convert(llvm::IRBuilderBase& builder, const IrElement& from, ElementType from_type,
                  ElementType to_type);
// For the arrays of a variadic fold, each with its own type.
IrElements ConvertEach(llvm::IRBuilderBase& builder, const IrElements& from,
                       absl::Span<const ElementType> from_types,
                       absl::Span<const ElementType> to_types);

// As an integer of the type's width, and back. A complex number has its real part in the low bits.
llvm::Value* ToBits(llvm::IRBuilderBase& builder, const IrElement& element, ElementType type);
IrElement FromBits(llvm::IRBuilderBase& builder, llvm::Value* bits, ElementType type);

// Rounds a float as if to a type with fields of these widths and no denormals, and back.
llvm::Value* ReducePrecision(llvm::IRBuilderBase& builder, llvm::Value* value, ElementType type,
                             int64_t exponent_bits, int64_t mantissa_bits);

}  // namespace hlov::codegen
