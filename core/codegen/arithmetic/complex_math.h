#pragma once

#include "hlov/core/codegen/ir_element.h"
#include "hlov/core/ir/opcode.h"

namespace hlov::codegen {

// A division or any costlier complex op, on c128, in real arithmetic and calls to the C library.
// Unary ones ignore `b`. It agrees with the interpreter up to rounding where the operands are
// finite. All four parts have one type, and `vector_bytes` is as for EmitVectorMathCall.
IrElement EmitComplexFunction(llvm::IRBuilderBase& builder, Opcode opcode, const IrElement& a,
                              const IrElement& b, int vector_bytes);

}  // namespace hlov::codegen
