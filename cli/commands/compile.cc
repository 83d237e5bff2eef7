#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/core/base/files.h"

namespace hlov::cli {
namespace {

struct CompileFlags {
  std::string module;
  std::string target;
  std::string output;
  // If empty, an executable.
  std::string emit;
  CodeOptions code;
};

void Declare(FlagSet& set, CompileFlags& flags) {
  AddModule(set, flags.module);
  set.Add("--target", flags.target, "cpu unless given; gpu-sim leaves out the PTX")
      .OneOf({"cpu", "gpu", "gpu-sim"});
  set.Add("-o,--output", flags.output,
          "The file to write; with --emit, standard output unless given");
  set.Add("--emit", flags.emit, "Give the code as text").OneOf({"kernels", "llvm", "asm", "ptx"});
  AddCodeFlags(set, flags.code);
}

absl::StatusOr<std::string> Emit(const Lowered& lowered, const Target& target,
                                 const std::string& form) {
  if (form == "kernels") return target.KernelText(lowered.module);
  if (form == "llvm") return target.LlvmText(lowered.module, lowered.plan);
  if (form == "asm" || form == "ptx") return target.AssemblyText(lowered.module, lowered.plan);
  HLOV_ASSIGN_OR_RETURN(const CompiledModule compiled,
                        target.BuildToSave(lowered.module, lowered.plan));
  return Serialize(compiled);
}

Outcome Execute(const CompileFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = {flags.module}, .writes = {flags.output}}));
  if (flags.output.empty() && flags.emit.empty())
    return Invalid("give -o FILE for an executable, or --emit to see the code");
  CompileOptions options = CompileOptionsFor(flags.target, flags.code);
  if (flags.emit == "ptx") {
    if (flags.target == "cpu") return Invalid("--emit ptx is for --target gpu");
    options.code.backend = Backend::kGpu;
  }
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  HLOV_ASSIGN_OR_RETURN(const std::string code,
                        Emit(lowered, *MakeTarget(options.code), flags.emit));
  if (flags.output.empty()) {
    context.printer.Print({{flags.emit, code}}, code);
  } else {
    HLOV_RETURN_IF_ERROR(WriteFile(flags.output, code));
    context.printer.Print({{"file", flags.output}, {"bytes", code.size()}}, "");
  }
  return kFine;
}

}  // namespace

Command CompileCommand() {
  return MakeCommand(
      {.name = "compile",
       .summary = "Write an executable, or show the code",
       .details = "`hlov run`, `hlov-run` and the runtime library load the executable. One for a "
                  "GPU also runs on gpu-sim.\n"
                  "Example: hlov compile m.hlo --target gpu -o m.hlovx"},
      Declare, Execute);
}

}  // namespace hlov::cli
