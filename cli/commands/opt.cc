#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/dot.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/passes/copies/copy_insertion.h"

namespace hlov::cli {
namespace {

struct OptFlags {
  std::string module;
  std::vector<std::string> passes;
  std::string target;
  bool no_verify = false;
  std::string dump_to;
  std::string emit = "hlo";
  bool explain_copies = false;
  CodeOptions code;
};

void Declare(FlagSet& set, OptFlags& flags) {
  AddModule(set, flags.module);
  const Flag passes =
      set.Add("--passes", flags.passes, "Passes to run, separated by commas").CommaSeparated();
  set.Add("--target", flags.target, "Run this target's whole pipeline")
      .OneOf({"cpu", "gpu"})
      .Excludes(passes);
  set.AddSwitch("--no-verify", flags.no_verify, "Print a module even if it is not well typed");
  set.Add("--dump-to", flags.dump_to, "Write the module after each pass to this folder");
  set.Add("--emit", flags.emit, "Print the buffer plan or a Graphviz graph, not HLO text")
      .OneOf({"hlo", "plan", "dot"});
  set.AddSwitch("--explain-copies", flags.explain_copies,
                "Say, for each copy left, what would collide without it");
  AddCodeFlags(set, flags.code);
}

absl::StatusOr<Module> Load(const OptFlags& flags) {
  if (!flags.no_verify) return LoadModule(flags.module);
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.module));
  return ParseUnverifiedModule(text, SourceName(flags.module));
}

absl::StatusOr<Pipeline> ChoosePipeline(const OptFlags& flags, const Context& context) {
  const CompileOptions options = CompileOptionsFor(flags.target, flags.code);
  if (!flags.target.empty()) return PipelineFor(options);
  const bool asks_about_buffers = flags.explain_copies || flags.emit == "plan";
  if (asks_about_buffers && flags.passes.empty()) return PipelineFor(options);
  return PipelineOf(flags.passes, options, context.own_passes);
}

// A trace ends at the first module that the verifier rejects.
absl::Status CheckLastPass(const Trace& trace) {
  if (trace.steps.empty()) return absl::OkStatus();
  const absl::Status verified = Verify(trace.output());
  if (verified.ok()) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(trace.steps.back().pass, " left an invalid module: ", verified.message()));
}

void PrintCopies(const Module& module, const Printer& printer) {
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
  if (copies.empty()) text = "no copies\n";
  printer.Print({{"copies", copies}}, text);
}

absl::StatusOr<std::string> Emit(const Trace& trace, const std::string& form) {
  if (form == "hlo") return ModuleText(trace.output());
  if (form == "dot") return DotText(trace.output());
  if (!trace.plan) return Invalid("--emit plan needs the whole pipeline, not --passes");
  return PlanText(trace.output(), *trace.plan);
}

Outcome Execute(const OptFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = {flags.module}, .writes = {flags.dump_to}}));
  HLOV_ASSIGN_OR_RETURN(Module module, Load(flags));
  HLOV_ASSIGN_OR_RETURN(const Pipeline pipeline, ChoosePipeline(flags, context));
  if (flags.no_verify && !pipeline.passes.empty())
    return Invalid("passes need a verified module, so --no-verify goes only with printing");
  HLOV_ASSIGN_OR_RETURN(const Trace trace, RunTraced(pipeline, std::move(module)));
  if (!flags.dump_to.empty()) HLOV_RETURN_IF_ERROR(WriteDump(trace, flags.dump_to));
  HLOV_RETURN_IF_ERROR(CheckLastPass(trace));
  if (flags.explain_copies) {
    PrintCopies(trace.output(), context.printer);
    return kFine;
  }
  HLOV_ASSIGN_OR_RETURN(const std::string text, Emit(trace, flags.emit));
  context.printer.Print({{flags.emit, text}}, text);
  return kFine;
}

}  // namespace

Command OptCommand(const std::vector<Pass>& own_passes) {
  std::string details = "Passes:";
  for (const Pass& pass : own_passes) absl::StrAppend(&details, "\n  ", pass.name);
  for (const Pass& pass : AllPasses()) absl::StrAppend(&details, "\n  ", pass.name);
  return MakeCommand({.name = "opt",
                      .summary = "Print a module after some passes, or as parsed",
                      .details = details},
                     Declare, Execute);
}

}  // namespace hlov::cli
