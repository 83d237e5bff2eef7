// Turns the plan of a kernel into LLVM IR.
#pragma once

#include "hlov/core/cpu/kernel_memory.h"
#include "hlov/core/cpu/kernel_plan.h"

namespace hlov::cpu {

// Emits the code that runs pieces [begin, end), which must not be empty.
void EmitPieces(llvm::IRBuilderBase& builder, const KernelPlan& plan,
                const codegen::EmitOptions& options, const KernelMemory& memory, llvm::Value* begin,
                llvm::Value* end);

}  // namespace hlov::cpu
