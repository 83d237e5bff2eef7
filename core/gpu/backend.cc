#include "hlov/core/gpu/backend.h"

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/core/ir/devices.h"

namespace hlov::gpu {

absl::StatusOr<CompiledModule> Build(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options, KernelForms forms) {
  if (HeaderCounts(module).total() > 1)
    return Unsupported("the module is for several devices, which only the CPU back end runs");
  llvm::LLVMContext context;
  llvm::Module code("hlov", context);
  HLOV_ASSIGN_OR_RETURN(CompiledModule compiled, EmitProgram(module, plan, options, code));
  auto& program = std::get<Program>(compiled.program);
  if (forms.ptx) HLOV_RETURN_IF_ERROR(AddPtx(*llvm::CloneModule(code), options.processor, program));
  if (forms.simulation) HLOV_RETURN_IF_ERROR(AddSimulation(code, program));
  return compiled;
}

absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  llvm::LLVMContext context;
  llvm::Module code("hlov", context);
  HLOV_RETURN_IF_ERROR(EmitProgram(module, plan, options, code).status());
  return codegen::IrText(code);
}

}  // namespace hlov::gpu
