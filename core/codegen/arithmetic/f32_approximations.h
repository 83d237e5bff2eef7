// The four functions that neural networks spend their time in, as inline code without branches, on
// f32 or vectors of it. Each is within kMaxUlpError of the true value, denormals included.
#pragma once

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace hlov::codegen {

llvm::Value* EmitExpF32(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* EmitLogF32(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* EmitTanhF32(llvm::IRBuilderBase& builder, llvm::Value* x);
llvm::Value* EmitLogisticF32(llvm::IRBuilderBase& builder, llvm::Value* x);

}  // namespace hlov::codegen
