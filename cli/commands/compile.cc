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
  return target.AssemblyText(lowered.module, lowered.plan);
}

// A whole number, as long as one can hold it.
Json AsCount(double count) {
  constexpr double kLimit = 0x1p63;
  return count < kLimit ? Json(static_cast<int64_t>(count)) : Json(count);
}

Outcome WriteExecutable(const Lowered& lowered, const Target& target, const std::string& file,
                        const Printer& printer) {
  HLOV_ASSIGN_OR_RETURN(const CompiledModule compiled,
                        target.BuildToSave(lowered.module, lowered.plan));
  Json json = Json::object();
  if (!file.empty()) {
    const std::string bytes = Serialize(compiled);
    HLOV_RETURN_IF_ERROR(WriteFile(file, bytes));
    json = {{"file", file}, {"bytes", bytes.size()}};
  }
  std::string text;
  if (const std::optional<RunCounts> counts = target.Counts(lowered.module, compiled)) {
    json["launches"] = AsCount(counts->launches);
    json["traffic_bytes"] = AsCount(counts->traffic_bytes);
    json["thread_steps"] = AsCount(counts->thread_steps);
    if (file.empty()) {
      text = absl::StrCat("launches ", json["launches"].dump(), "\ntraffic  ",
                          json["traffic_bytes"].dump(), " bytes\nsteps    ",
                          json["thread_steps"].dump(), " in the longest thread\n");
    }
  }
  printer.Print(json, text);
  return kFine;
}

Outcome Execute(const CompileFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = {flags.module}, .writes = {flags.output}}));
  const bool has_counts = flags.target == "gpu" || flags.target == "gpu-sim";
  if (flags.output.empty() && flags.emit.empty() && !has_counts)
    return Invalid("give -o FILE for an executable, or --emit to see the code");
  CompileOptions options = CompileOptionsFor(flags.target, flags.code);
  if (flags.emit == "ptx") {
    if (flags.target == "cpu") return Invalid("--emit ptx is for --target gpu");
    options.code.backend = Backend::kGpu;
  }
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  const std::unique_ptr<const Target> target = MakeTarget(options.code);
  if (flags.emit.empty()) return WriteExecutable(lowered, *target, flags.output, context.printer);
  HLOV_ASSIGN_OR_RETURN(const std::string code, Emit(lowered, *target, flags.emit));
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
                  "GPU also runs on gpu-sim. For a GPU, --json or no -o gives the launches and the "
                  "memory traffic of one run.\n"
                  "Example: hlov compile m.hlo --target gpu -o m.hlovx"},
      Declare, Execute);
}

}  // namespace hlov::cli
