#include "hlov/core/cpu/backend.h"

#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/core/cpu/program.h"

namespace hlov::cpu {
namespace {

// The emitter has already vectorized and hoisted, so what is left is to clean up.
constexpr const char* kCleanUpPasses = "function(sroa,simplifycfg,early-cse<memssa>,adce)";

int VectorLanes(const llvm::TargetMachine& machine) {
  if (!machine.getTargetTriple().isX86()) return 4;
  const llvm::MCSubtargetInfo& processor = *machine.getMCSubtargetInfo();
  return processor.checkFeatures("+avx512bw,+avx512vl") ? 16
         : processor.checkFeatures("+avx2")             ? 8
                                                        : 4;
}

codegen::EmitOptions EmitOptionsFor(const llvm::TargetMachine& machine,
                                    const CodeOptions& options) {
  const int lanes = VectorLanes(machine);
  // On x86-64 hlov requires glibc 2.35, whose libmvec has every function that the emitter calls.
  const bool has_libmvec = machine.getTargetTriple().getArch() == llvm::Triple::x86_64;
  return {.strict_float = options.strict_float,
          .vector_lanes = lanes,
          .math_vector_bytes = has_libmvec ? lanes * ByteWidth(ElementType::kF32) : 0};
}

struct Translation {
  absl::Status Run(const Module& module, const BufferPlan& plan, const CodeOptions& options) {
    HLOV_ASSIGN_OR_RETURN(machine,
                          codegen::HostMachine(options.processor, codegen::Effort::kFastCode));
    codegen::SetTarget(code, *machine);
    HLOV_ASSIGN_OR_RETURN(const codegen::SliceMap slice_map, codegen::SliceMap::Of(module, plan));
    HLOV_ASSIGN_OR_RETURN(
        routines, EmitProgram(module, slice_map, options, EmitOptionsFor(*machine, options), code));
    layout = slice_map.Layout();
    return codegen::RunPasses(code, machine.get(), kCleanUpPasses);
  }

  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module code{"hlov", context};
  ExecutableLayout layout;
  std::vector<RoutineSpec> routines;
};

}  // namespace

absl::StatusOr<CompiledModule> Build(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  Translation translation;
  HLOV_RETURN_IF_ERROR(translation.Run(module, plan, options));
  HLOV_ASSIGN_OR_RETURN(NativeCode native,
                        codegen::CompileAndLink(translation.code, *translation.machine));
  return CompiledModule{std::move(translation.layout),
                        CpuProgram{std::move(native), std::move(translation.routines)}};
}

absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  Translation translation;
  HLOV_RETURN_IF_ERROR(translation.Run(module, plan, options));
  return codegen::IrText(translation.code);
}

absl::StatusOr<std::string> AssemblyText(const Module& module, const BufferPlan& plan,
                                         const CodeOptions& options) {
  Translation translation;
  HLOV_RETURN_IF_ERROR(translation.Run(module, plan, options));
  return codegen::AssemblyText(translation.code, *translation.machine);
}

}  // namespace hlov::cpu
