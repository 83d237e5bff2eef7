#include "hlov/core/codegen/llvm_tools.h"

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>

namespace hlov::codegen {

namespace {

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> NewHostMachine(const std::string& processor,
                                                                    Effort effort) {
  static const bool failed =
      llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
  if (failed) return Unsupported("this LLVM has no back end for the host");
  auto target = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!target) return Unsupported(llvm::toString(target.takeError()));
  target->setCodeGenOptLevel(effort == Effort::kFastCode ? llvm::CodeGenOptLevel::Default
                                                         : llvm::CodeGenOptLevel::None);
  target->setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  // Only instructions that are marked for it may become FMA.
  target->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Standard;
  auto machine = target->createTargetMachine();
  if (machine && !processor.empty()) {
    if (!(*machine)->getMCSubtargetInfo()->isCPUStringValid(processor))
      return Invalid("LLVM knows no processor ", processor);
    target->setCPU(processor).getFeatures() = llvm::SubtargetFeatures();
    machine = target->createTargetMachine();
  }
  if (!machine) return Unsupported(llvm::toString(machine.takeError()));
  return std::move(*machine);
}

}  // namespace

absl::StatusOr<llvm::TargetMachine*> HostMachine(const std::string& processor, Effort effort) {
  // A machine builds its tables on first use, which takes as long as compiling a small module.
  thread_local std::map<std::pair<std::string, Effort>, std::unique_ptr<llvm::TargetMachine>>
      machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[{processor, effort}];
  if (!machine) {
    HLOV_ASSIGN_OR_RETURN(machine, NewHostMachine(processor, effort));
  }
  return machine.get();
}

void SetTarget(llvm::Module& code, const llvm::TargetMachine& machine) {
  code.setDataLayout(machine.createDataLayout());
  code.setTargetTriple(machine.getTargetTriple().str());
}

absl::Status RunPasses(llvm::Module& code, llvm::TargetMachine* machine, const char* passes) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(code, &stream))
    return absl::InternalError("hlov made invalid LLVM IR: " + problems);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager manager;
  if (llvm::Error error = builder.parsePassPipeline(manager, passes))
    return absl::InternalError(llvm::toString(std::move(error)));
  manager.run(code, modules);
  return absl::OkStatus();
}

std::string IrText(const llvm::Module& code) {
  std::string text;
  llvm::raw_string_ostream(text) << code;
  return text;
}

absl::StatusOr<std::string> AssemblyText(llvm::Module& code, llvm::TargetMachine& machine) {
  llvm::SmallString<0> text;
  {
    llvm::raw_svector_ostream stream(text);
    llvm::legacy::PassManager manager;
    if (machine.addPassesToEmitFile(manager, stream, nullptr, llvm::CodeGenFileType::AssemblyFile))
      return Unsupported("this LLVM cannot print assembly for ", machine.getTargetTriple().str());
    manager.run(code);
  }
  return std::string(text);
}

}  // namespace hlov::codegen
