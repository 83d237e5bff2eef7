// run, opt and bench.
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "hlov/cli/io.h"
#include "hlov/core/cpu/backend.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/files.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/interpreter.h"
#include "hlov/passes/copy_insertion.h"
#include "hlov/passes/measure.h"

namespace hlov::cli {
namespace {

// Whole if it is short. --output has every element.
std::string Excerpt(const Literal& array) {
  constexpr int64_t kShown = 64;
  if (array.size() <= kShown) return ValueText(array.shape(), {array});
  std::string text;
  for (int64_t i = 0; i < kShown; ++i) absl::StrAppend(&text, ElementText(array, i), ", ");
  return absl::StrCat("{", text, "...}");
}

absl::StatusOr<Leaves> Results(Module module, const Leaves& arguments, const Flags& flags) {
  if (flags.backend == "interpreter") {
    HLOV_ASSIGN_OR_RETURN(
        Interpretation run,
        Interpret(module, arguments, {.max_steps = flags.max_steps, .rng_seed = flags.seed}));
    return std::move(run.results);
  }
  HLOV_ASSIGN_OR_RETURN(const Executable executable, Compile(std::move(module), flags.compile));
  return executable.Run(arguments, {.rng_seed = flags.seed});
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
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(module, flags));
  HLOV_ASSIGN_OR_RETURN(const Leaves results, Results(std::move(module), arguments, flags));
  if (!flags.output.empty()) HLOV_RETURN_IF_ERROR(WriteNpz(flags.output, "out", results));
  Json outputs = Json::array();
  std::string text;
  for (const Literal& result : results) {
    if (result.shape().is_token()) continue;
    const std::string key = absl::StrCat("out", outputs.size());
    const std::string shape = result.shape().ToStringWithoutLayouts();
    outputs.push_back({{"key", key}, {"shape", shape}});
    if (flags.output.empty() && flags.json)
      outputs.back()["value"] = ValueText(result.shape(), {result});
    absl::StrAppend(&text, key, " = ", shape, flags.output.empty() ? " " + Excerpt(result) : "",
                    "\n");
  }
  Print(flags, {{"outputs", outputs}}, text);
  return kFine;
}

Outcome Opt(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module, !flags.no_verify));
  const bool whole = !flags.target.empty() ||
                     (flags.passes.empty() && (flags.explain_copies || flags.emit != "hlo"));
  HLOV_ASSIGN_OR_RETURN(const Pipeline pipeline, whole ? CpuPipeline(flags.compile)
                                                       : PipelineOf(flags.passes, flags.compile));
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
  if (flags.emit != "hlo" && !trace.plan)
    return Invalid("--emit ", flags.emit, " needs the whole pipeline, not --passes");
  HLOV_ASSIGN_OR_RETURN(const std::string text,
                        flags.emit == "llvm"
                            ? cpu::LlvmText(trace.output(), *trace.plan, flags.compile.cpu)
                        : flags.emit == "plan" ? PlanText(trace.output(), *trace.plan)
                                               : ModuleText(trace.output()));
  Print(flags, {{flags.emit, text}}, text);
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
         {"run_ms", result.run_ms},
         {"runs", result.runs},
         {"temp_bytes", result.temp_bytes},
         {"copy_bytes", result.copies.total},
         {"loop_copy_bytes", result.copies.in_loops}},
        absl::StrFormat("compile  %.1f ms\nrun      %.4g ms (median of %d)\ntemp     %d "
                        "bytes\ncopies   %d bytes, of which %d in loops\n",
                        result.compile_ms, result.run_ms, result.runs, result.temp_bytes,
                        result.copies.total, result.copies.in_loops));
  return kFine;
}

}  // namespace hlov::cli
