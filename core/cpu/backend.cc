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

// How many f32 fit in a vector register. Every 64-bit processor has vectors of 128 bits.
int VectorLanes(const llvm::TargetMachine& machine) {
  int bits = 128;
  if (machine.getTargetTriple().isX86()) {
    const llvm::MCSubtargetInfo& processor = *machine.getMCSubtargetInfo();
    if (processor.checkFeatures("+avx2")) bits = 256;
    if (processor.checkFeatures("+avx512bw,+avx512vl")) bits = 512;
  }
  return bits / BitWidth(ElementType::kF32);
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

// A module as LLVM IR that is ready for the machine, and what the runtime needs beside it.
struct Translation {
  llvm::TargetMachine* machine = nullptr;
  llvm::LLVMContext context;
  llvm::Module code{"hlov", context};
  ExecutableLayout layout;
  std::vector<RoutineSpec> routines;
};

absl::StatusOr<std::unique_ptr<Translation>> Translate(const Module& module, const BufferPlan& plan,
                                                       const CodeOptions& options) {
  auto result = std::make_unique<Translation>();
  HLOV_ASSIGN_OR_RETURN(result->machine,
                        codegen::HostMachine(options.processor, codegen::Effort::kFastCode));
  codegen::SetTarget(result->code, *result->machine);
  HLOV_ASSIGN_OR_RETURN(const codegen::SliceMap slices, codegen::SliceMap::Create(module, plan));
  const codegen::EmitOptions emit_options = EmitOptionsFor(*result->machine, options);
  HLOV_ASSIGN_OR_RETURN(result->routines,
                        EmitProgram(module, slices, options, emit_options, result->code));
  result->layout = slices.MakeExecutableLayout();
  HLOV_RETURN_IF_ERROR(codegen::RunPasses(result->code, result->machine, kCleanUpPasses));
  return result;
}

}  // namespace

absl::StatusOr<CompiledModule> Build(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const auto translation, Translate(module, plan, options));
  HLOV_ASSIGN_OR_RETURN(NativeCode native,
                        codegen::CompileAndLink(translation->code, *translation->machine));
  CpuProgram program{.code = std::move(native), .routines = std::move(translation->routines)};
  return CompiledModule{.layout = std::move(translation->layout), .program = std::move(program)};
}

absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const auto translation, Translate(module, plan, options));
  return codegen::IrText(translation->code);
}

absl::StatusOr<std::string> AssemblyText(const Module& module, const BufferPlan& plan,
                                         const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const auto translation, Translate(module, plan, options));
  return codegen::AssemblyText(translation->code, *translation->machine);
}

}  // namespace hlov::cpu
