#include "hlov/core/cpu/backend.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>

#include "hlov/core/cpu/program.h"

namespace hlov::cpu {
namespace {

// The emitter has already vectorized and hoisted, so what is left is to clean up.
constexpr const char* kCleanUpPasses = "function(sroa,simplifycfg,early-cse<memssa>,adce)";

absl::Status StatusOf(llvm::Error error) {
  return error ? absl::InternalError("LLVM: " + llvm::toString(std::move(error)))
               : absl::OkStatus();
}

template <typename T>
absl::StatusOr<T> StatusOr(llvm::Expected<T> expected) {
  if (!expected) return StatusOf(expected.takeError());
  return std::move(*expected);
}

absl::StatusOr<llvm::orc::JITTargetMachineBuilder> Target(const Options& options) {
  static const bool failed =
      llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
  if (failed) return Unsupported("this LLVM has no back end for the host");
  HLOV_ASSIGN_OR_RETURN(auto target, StatusOr(llvm::orc::JITTargetMachineBuilder::detectHost()));
  target.setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
  // Only instructions that are marked for it may become FMA.
  target.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Standard;
  if (options.processor.empty()) return target;
  HLOV_ASSIGN_OR_RETURN(const auto host, StatusOr(target.createTargetMachine()));
  if (!host->getMCSubtargetInfo()->isCPUStringValid(options.processor))
    return Invalid("LLVM knows no processor ", options.processor);
  target.setCPU(options.processor);
  target.getFeatures() = llvm::SubtargetFeatures();
  return target;
}

int VectorLanes(const llvm::TargetMachine& machine) {
  if (!machine.getTargetTriple().isX86()) return 4;
  const llvm::MCSubtargetInfo& processor = *machine.getMCSubtargetInfo();
  return processor.checkFeatures("+avx512bw,+avx512vl") ? 16
         : processor.checkFeatures("+avx2")             ? 8
                                                        : 4;
}

absl::Status CleanUp(llvm::Module& code, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  HLOV_RETURN_IF_ERROR(StatusOf(builder.parsePassPipeline(passes, kCleanUpPasses)));
  passes.run(code, modules);
  return absl::OkStatus();
}

absl::StatusOr<ExecutableLayout> Lower(const Module& module, const BufferPlan& plan,
                                       const Options& options, llvm::TargetMachine& machine,
                                       llvm::Module& code) {
  code.setDataLayout(machine.createDataLayout());
  code.setTargetTriple(machine.getTargetTriple().str());
  HLOV_ASSIGN_OR_RETURN(ExecutableLayout layout,
                        EmitProgram(module, plan, options, VectorLanes(machine), code));
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(code, &stream))
    return absl::InternalError("hlov made invalid LLVM IR: " + problems);
  HLOV_RETURN_IF_ERROR(CleanUp(code, machine));
  return layout;
}

}  // namespace

absl::StatusOr<Executable> BuildExecutable(const Module& module, const BufferPlan& plan,
                                           const Options& options) {
  HLOV_ASSIGN_OR_RETURN(auto target, Target(options));
  HLOV_ASSIGN_OR_RETURN(const auto machine, StatusOr(target.createTargetMachine()));
  llvm::LLVMContext context;
  llvm::Module code(module.name, context);
  HLOV_ASSIGN_OR_RETURN(ExecutableLayout layout, Lower(module, plan, options, *machine, code));
  HLOV_ASSIGN_OR_RETURN(auto object, StatusOr(llvm::orc::SimpleCompiler(*machine)(code)));

  HLOV_ASSIGN_OR_RETURN(std::shared_ptr<llvm::orc::LLJIT> jit,
                        StatusOr(llvm::orc::LLJITBuilder()
                                     .setJITTargetMachineBuilder(target)
                                     .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                                     .create()));
  llvm::orc::SymbolMap runtime;
  for (const auto& [name, address] : RuntimeSymbols()) {
    runtime[jit->mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                           llvm::JITSymbolFlags::Callable};
  }
  HLOV_RETURN_IF_ERROR(
      StatusOf(jit->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(runtime)))));
  HLOV_RETURN_IF_ERROR(StatusOf(jit->addObjectFile(std::move(object))));
  HLOV_ASSIGN_OR_RETURN(const llvm::orc::ExecutorAddr entry, StatusOr(jit->lookup(kEntrySymbol)));
  return Executable::Create(std::move(layout), entry.toPtr<EntryFunction>(), std::move(jit));
}

absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const Options& options) {
  HLOV_ASSIGN_OR_RETURN(auto target, Target(options));
  HLOV_ASSIGN_OR_RETURN(const auto machine, StatusOr(target.createTargetMachine()));
  llvm::LLVMContext context;
  llvm::Module code(module.name, context);
  HLOV_RETURN_IF_ERROR(Lower(module, plan, options, *machine, code).status());
  std::string text;
  llvm::raw_string_ostream(text) << code;
  return text;
}

}  // namespace hlov::cpu
