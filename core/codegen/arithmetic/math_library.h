// Calls of the C library's math functions. Each goes by the name of its version for doubles, and
// the arguments, which all have one type, pick the version.
#pragma once

#include <absl/types/span.h>

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace hlov::codegen {

// One call for each lane.
llvm::Value* EmitMathCall(llvm::IRBuilderBase& builder, const char* function,
                          absl::Span<llvm::Value* const> arguments);

// One call of glibc's libmvec for each register of up to `vector_bytes`. For scalars, or if
// `vector_bytes` is zero, it is EmitMathCall.
llvm::Value* EmitVectorMathCall(llvm::IRBuilderBase& builder, const char* function,
                                absl::Span<llvm::Value* const> arguments, int vector_bytes);

}  // namespace hlov::codegen
