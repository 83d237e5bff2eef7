// Float functions on scalars or vectors of float or double.
#pragma once

#include <absl/types/span.h>

#include "hlov/core/ir/opcode.h"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace hlov::codegen {

// The elementwise ops that take and give floats. Both operands have one type; unary ops ignore `b`.
//
// With `exact`, the C library is called in double and that double is returned, as the interpreter
// has it before rounding. Otherwise f32 exp, log, tanh and logistic are inline, and the others go
// to libmvec in vectors of up to `vector_bytes`. Both are within kMaxUlpError of the true value.
llvm::Value* EmitFloatOp(llvm::IRBuilderBase& builder, Opcode opcode, llvm::Value* a,
                         llvm::Value* b, bool exact, int vector_bytes);

// A function of the C library, by the name of its version for doubles.
llvm::Value* EmitMathCall(llvm::IRBuilderBase& builder, const char* name,
                          absl::Span<llvm::Value* const> arguments);

inline constexpr double kMaxUlpError = 4;

}  // namespace hlov::codegen
