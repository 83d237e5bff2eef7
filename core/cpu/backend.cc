#include "hlov/core/cpu/backend.h"

#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/core/codegen/op_buffers.h"
#include "hlov/core/cpu/kernel_plan.h"
#include "hlov/core/cpu/library_calls.h"
#include "hlov/core/cpu/parallel_compile.h"
#include "hlov/core/cpu/program.h"

namespace hlov::cpu {
namespace {

// The emitter has already vectorized and hoisted, so what is left is to clean up.
constexpr const char* kCleanUpPasses = "function(sroa,simplifycfg,early-cse<memssa>,adce)";

// Every 64-bit processor has vectors of 128 bits.
Machine Describe(const llvm::TargetMachine& target, const CodeOptions& options) {
  Machine machine{.cache_bytes = CacheBytesFor(options), .cores = AvailableCores()};
  if (!target.getTargetTriple().isX86()) return machine;
  machine.has_pair_products = true;
  const llvm::MCSubtargetInfo& processor = *target.getMCSubtargetInfo();
  if (processor.checkFeatures("+avx2")) machine.vector_bytes = 32;
  if (processor.checkFeatures("+avx512bw,+avx512vl")) {
    machine.vector_bytes = 64;
    machine.vector_registers = 32;
  }
  return machine;
}

Tuning TuningFor(const llvm::TargetMachine& target, const CodeOptions& options) {
  const Machine machine = Describe(target, options);
  // On x86-64 hlov requires glibc 2.35, whose libmvec has every function that the emitter calls.
  const bool has_libmvec = target.getTargetTriple().getArch() == llvm::Triple::x86_64;
  return {.machine = machine,
          .emit = {.strict_float = options.strict_float,
                   .vector_lanes = machine.vector_bytes / ByteWidth(ElementType::kF32),
                   .inline_complex = !options.strict_float,
                   .math_vector_bytes = has_libmvec ? machine.vector_bytes : 0},
          .tiling = TilingFor(options),
          .min_parallel_work = options.min_parallel_work,
          .schedule_seed = options.schedule_seed};
}

// A module as LLVM IR, and what the runtime needs beside it.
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
  const Tuning tuning = TuningFor(*result->machine, options);
  HLOV_ASSIGN_OR_RETURN(result->routines,
                        EmitProgram(module, slices, options, tuning, result->code));
  result->layout = slices.MakeExecutableLayout();
  return result;
}

}  // namespace

absl::StatusOr<CompiledModule> Build(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const auto translation, Translate(module, plan, options));
  HLOV_ASSIGN_OR_RETURN(NativeCode native,
                        CompileInParallel(translation->code, options.processor, kCleanUpPasses));
  CpuProgram program{.code = std::move(native), .routines = std::move(translation->routines)};
  return CompiledModule{.layout = std::move(translation->layout), .program = std::move(program)};
}

absl::StatusOr<std::string> KernelText(const Module& module, const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const llvm::TargetMachine* machine,
                        codegen::HostMachine(options.processor, codegen::Effort::kFastCode));
  const Tuning tuning = TuningFor(*machine, options);
  std::string text;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    absl::StrAppend(&text, "// ", computation->name(), "\n");
    for (Instruction* op : computation->instructions()) {
      if (IsControlFlow(*op) || op->Is(Opcode::kRngState) || !codegen::NeedsCode(*op)) continue;
      HLOV_ASSIGN_OR_RETURN(const auto routine, codegen::RoutineFor(*op, LayoutsOfRoutine));
      if (routine) {
        absl::StrAppend(&text, op->name, " ", op->shape.ToString(), ": runtime\n");
        continue;
      }
      HLOV_ASSIGN_OR_RETURN(const KernelPlan plan, PlanKernel(*op, tuning));
      absl::StrAppend(&text, plan.ToString(), "\n");
    }
  }
  return text;
}

absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const auto translation, Translate(module, plan, options));
  HLOV_RETURN_IF_ERROR(codegen::RunPasses(translation->code, translation->machine, kCleanUpPasses));
  return codegen::IrText(translation->code);
}

absl::StatusOr<std::string> AssemblyText(const Module& module, const BufferPlan& plan,
                                         const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const auto translation, Translate(module, plan, options));
  HLOV_RETURN_IF_ERROR(codegen::RunPasses(translation->code, translation->machine, kCleanUpPasses));
  return codegen::AssemblyText(translation->code, *translation->machine);
}

}  // namespace hlov::cpu
