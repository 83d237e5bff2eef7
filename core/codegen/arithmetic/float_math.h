// Arithmetic on scalars or vectors of float or double.
#pragma once

#include "hlov/core/ir/opcode.h"
#include "hlov/core/kernel/emit_options.h"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace hlov::codegen {

// How far a transcendental function may be from the true value without `strict_float`.
inline constexpr double kMaxUlpError = 4;

// The elementwise ops that take and give floats. Both operands have the same LLVM type, and unary
// ops ignore `y`.
//
// With `strict_float`, a transcendental function is a call of the C library in double, and that
// double is returned, as the interpreter has it before rounding. Otherwise f32 exp, log, tanh and
// logistic are inline, and the others go to libmvec if the target has it.
llvm::Value* EmitFloatOp(llvm::IRBuilderBase& builder, Opcode opcode, llvm::Value* x,
                         llvm::Value* y, const EmitOptions& options);

}  // namespace hlov::codegen
