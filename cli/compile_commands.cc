// run, compile, opt and bench.
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/io.h"
#include "hlov/compiler/measure.h"
#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/dot.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/passes/copies/copy_insertion.h"

namespace hlov::cli {
namespace {

absl::StatusOr<Leaves> ModuleResults(const std::string& text, const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(Module module,
                        ParseModule(text, flags.module == "-" ? "<stdin>" : flags.module));
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(module, flags));
  if (flags.backend == "interpreter") {
    HLOV_ASSIGN_OR_RETURN(
        Interpretation run,
        Interpret(module, arguments, {.max_steps = flags.max_steps, .rng_seed = flags.seed}));
    return std::move(run.results);
  }
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        hlov::Compile(std::move(module), flags.compile));
  return executable.Run(
      arguments, {.rng_seed = flags.seed, .order_seed = flags.seed, .max_bytes = flags.max_memory});
}

absl::StatusOr<Leaves> ExecutableResults(const std::string& bytes, const Flags& flags) {
  if (flags.backend == "interpreter")
    return Invalid(flags.module, " is an executable, and the interpreter needs HLO text");
  absl::StatusOr<CompiledModule> compiled = Deserialize(bytes);
  HLOV_RETURN_IF_ERROR(Prefixed(compiled.status(), flags.module, ": "));
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        Executable::Create(*std::move(compiled), BackendNamed(flags.backend)));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(executable, flags));
  return executable.Run(
      arguments, {.rng_seed = flags.seed, .order_seed = flags.seed, .max_bytes = flags.max_memory});
}

// The executable's file, or the text that `emit` names.
absl::StatusOr<std::string> CodeOf(const Lowered& lowered, const CodeOptions& options,
                                   const std::string& emit) {
  const auto& [module, plan] = lowered;
  const std::unique_ptr<const Target> target = MakeTarget(options);
  if (emit == "llvm") return target->LlvmText(module, plan);
  if (!emit.empty()) return target->AssemblyText(module, plan);
  HLOV_ASSIGN_OR_RETURN(const CompiledModule compiled, target->BuildToSave(module, plan));
  return Serialize(compiled);
}

void PrintCopies(const Flags& flags, const Module& module) {
  Json copies = Json::array();
  std::string text;
  for (const CopyExplanation& copy : ExplainCopies(module)) {
    copies.push_back({{"computation", copy.computation},
                      {"copy", copy.copy},
                      {"bytes", copy.bytes},
                      {"reason", copy.reason}});
    absl::StrAppend(&text, copy.copy, " in ", copy.computation, " (", copy.bytes,
                    " bytes): ", copy.reason, "\n");
  }
  Print(flags, {{"copies", copies}}, text.empty() ? "no copies\n" : text);
}

}  // namespace

Outcome Run(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const std::string file, ReadFile(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Leaves results, LooksLikeExecutable(file)
                                                  ? ExecutableResults(file, flags)
                                                  : ModuleResults(file, flags));
  HLOV_RETURN_IF_ERROR(ShowResults(results, flags));
  return kFine;
}

Outcome Compile(const Flags& flags) {
  if (flags.output.empty() && flags.emit.empty())
    return Invalid("give -o FILE for an executable, or --emit to see the code");
  CompileOptions options = flags.compile;
  if (flags.emit == "ptx" && flags.target == "cpu")
    return Invalid("--emit ptx is for --target gpu");
  if (flags.emit == "ptx") options.code.backend = Backend::kGpu;
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  HLOV_ASSIGN_OR_RETURN(const std::string code, CodeOf(lowered, options.code, flags.emit));
  if (flags.output.empty()) {
    Print(flags, {{flags.emit, code}}, code);
  } else {
    HLOV_RETURN_IF_ERROR(WriteFile(flags.output, code));
    Print(flags, {{"file", flags.output}, {"bytes", code.size()}}, "");
  }
  return kFine;
}

Outcome Opt(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module, !flags.no_verify));
  const bool whole = !flags.target.empty() ||
                     (flags.passes.empty() && (flags.explain_copies || flags.emit == "plan"));
  HLOV_ASSIGN_OR_RETURN(const Pipeline pipeline,
                        whole ? PipelineFor(flags.compile)
                              : PipelineOf(flags.passes, flags.compile, flags.own_passes));
  if (flags.no_verify && !pipeline.passes.empty())
    return Invalid("passes need a verified module, so --no-verify goes only with printing");
  HLOV_ASSIGN_OR_RETURN(const Trace trace, RunTraced(pipeline, std::move(module)));
  if (!flags.dump_to.empty()) HLOV_RETURN_IF_ERROR(WriteDump(trace, flags.dump_to));
  if (const absl::Status valid = trace.steps.empty() ? absl::OkStatus() : Verify(trace.output());
      !valid.ok()) {
    return absl::InternalError(
        absl::StrCat(trace.steps.back().pass, " left an invalid module: ", valid.message()));
  }
  if (flags.explain_copies) {
    PrintCopies(flags, trace.output());
    return kFine;
  }
  if (flags.emit == "plan" && !trace.plan)
    return Invalid("--emit plan needs the whole pipeline, not --passes");
  const std::string text = flags.emit == "plan"  ? PlanText(trace.output(), *trace.plan)
                           : flags.emit == "dot" ? DotText(trace.output())
                                                 : ModuleText(trace.output());
  Print(flags, {{flags.emit.empty() ? "hlo" : flags.emit, text}}, text);
  return kFine;
}

Outcome Bench(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(text, flags.module));
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(module, flags));
  HLOV_ASSIGN_OR_RETURN(
      const Measurement result,
      Measure([&] { return ParseModule(text, flags.module); }, arguments, flags.compile));
  Print(flags,
        {{"compile_ms", result.compile_ms},
         {"run_ms", result.run.median_ms},
         {"runs", result.run.runs},
         {"temp_bytes", result.temp_bytes},
         {"copy_bytes", result.copies.total},
         {"loop_copy_bytes", result.copies.in_loops}},
        absl::StrFormat("compile  %.1f ms\nrun      %.4g ms (median of %d)\ntemp     %d "
                        "bytes\ncopies   %d bytes, of which %d in loops\n",
                        result.compile_ms, result.run.median_ms, result.run.runs, result.temp_bytes,
                        result.copies.total, result.copies.in_loops));
  return kFine;
}

}  // namespace hlov::cli
