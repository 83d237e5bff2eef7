// check, prove and prove-buffers.
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/io.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/files.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/proofs/buffers.h"
#include "hlov/proofs/check.h"
#include "hlov/proofs/equivalence.h"
#include "hlov/report/check_page.h"
#include "hlov/report/html.h"

namespace hlov::cli {
namespace {

absl::StatusOr<CheckOptions> OptionsFor(const Module& module, const Flags& flags) {
  CheckOptions options{.seed = flags.seed, .emit_smt = flags.emit_smt};
  if (!flags.emit_smt.empty()) HLOV_RETURN_IF_ERROR(MakeDirectories(flags.emit_smt));
  if (!flags.inputs.empty()) {
    HLOV_ASSIGN_OR_RETURN(options.first_input, LoadArguments(module, flags));
  }
  return options;
}

// Gives a line that says what became of --witness.
absl::StatusOr<std::string> SaveWitness(const Judgement& judgement, const Flags& flags) {
  if (flags.witness.empty() || judgement.verdict != Verdict::kRefuted) return "";
  if (!judgement.witness) return "there are no inputs to write for this fault\n";
  HLOV_RETURN_IF_ERROR(WriteNpz(flags.witness, "arg", *judgement.witness));
  return absl::StrCat("the inputs are in ", flags.witness, "\n");
}

Outcome Report(const Judgement& judgement, const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const std::string saved, SaveWitness(judgement, flags));
  const std::string verdict(Name(judgement.verdict));
  Print(flags, {{"verdict", verdict}, {"reason", judgement.reason}},
        absl::StrCat(verdict, judgement.reason.empty() ? "" : ": ", judgement.reason, "\n", saved));
  return judgement.verdict == Verdict::kProved    ? kFine
         : judgement.verdict == Verdict::kRefuted ? kFault
                                                  : kUndecided;
}

// The steps of one or more compilations.
struct StepTable {
  void Add(const Trace* trace, const CheckReport& report, const std::string& module,
           const Flags& flags) {
    if (!flags.report.empty())
      pictures += CheckSection(module.empty() ? flags.module : module, trace, report);
    if (!module.empty()) absl::StrAppend(&text, text.empty() ? "" : "\n", module, "\n");
    for (const auto& [pass, property, changed, judgement] : report.steps) {
      const std::string name(Name(judgement.verdict));
      steps.push_back({{"pass", pass},
                       {"property", property},
                       {"verdict", name},
                       {"reason", judgement.reason},
                       {"changed", changed}});
      if (!module.empty()) steps.back()["module"] = module;
      absl::StrAppendFormat(&text, "%-8s %-12s %s%s\n", name, property, pass,
                            changed ? "" : " (no change)");
      if (!judgement.reason.empty())
        absl::StrAppend(&text, "    ", absl::StrReplaceAll(judgement.reason, {{"\n", "\n    "}}),
                        "\n");
    }
    verdict = std::max(verdict, report.verdict());
    if (culprit || !report.culprit()) return;
    std::tie(culprit, culprit_module) = std::pair(*report.culprit(), module);
    // A fusion is judged on its operands alone. A later step shows its fault from the arguments.
    for (const CheckedStep& step : report.steps) {
      if (!culprit->judgement.witness) culprit->judgement.witness = step.judgement.witness;
    }
  }

  Json steps = Json::array();
  std::string text;
  std::string pictures;
  Verdict verdict = Verdict::kProved;
  std::optional<CheckedStep> culprit;
  std::string culprit_module;
};

// One module that cannot be read does not keep the others from being checked.
absl::Status CheckDump(const DumpedModule& dump, const Flags& flags, StepTable& table) {
  const absl::StatusOr<Trace> trace = ReadDump(dump);
  if (!trace.ok() || (trace->steps.empty() && !trace->plan && trace->unreadable.empty())) {
    const std::string why = trace.ok() ? "the dump has only one state of this module"
                                       : std::string(trace.status().message());
    table.Add(nullptr, {{{"input", "equivalence", /*changed=*/true, {Verdict::kUnknown, why}}}},
              dump.name, flags);
    return absl::OkStatus();
  }
  const absl::StatusOr<CheckOptions> options = OptionsFor(*trace->input, flags);
  HLOV_RETURN_IF_ERROR(Prefixed(options.status(), dump.name, " (--only picks a module): "));
  table.Add(&*trace, CheckTrace(*trace, *options), dump.name, flags);
  return absl::OkStatus();
}

}  // namespace

Outcome Check(const Flags& flags) {
  StepTable table;
  if (std::error_code error; std::filesystem::is_directory(flags.module, error)) {
    HLOV_ASSIGN_OR_RETURN(const std::vector<DumpedModule> dumps, ListDump(flags.module));
    for (const DumpedModule& dump : dumps) {
      if (absl::StrContains(dump.name, flags.only))
        HLOV_RETURN_IF_ERROR(CheckDump(dump, flags, table));
    }
    if (table.steps.empty())
      return Invalid(flags.module, " has no step of a module whose name holds '", flags.only, "'");
  } else {
    HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
    HLOV_ASSIGN_OR_RETURN(const CheckOptions options, OptionsFor(module, flags));
    HLOV_ASSIGN_OR_RETURN(const Trace trace,
                          RunTraced(PipelineFor(flags.compile), std::move(module)));
    table.Add(&trace, CheckTrace(trace, options), "", flags);
  }
  if (!flags.report.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(flags.report, html::Page("hlov check", table.pictures)));
  const std::optional<CheckedStep>& culprit = table.culprit;
  const std::string verdict(Name(table.verdict));
  HLOV_ASSIGN_OR_RETURN(const std::string saved,
                        SaveWitness(culprit ? culprit->judgement : Judgement{}, flags));
  Print(
      flags,
      {{"verdict", verdict},
       {"culprit", culprit ? Json(culprit->pass) : Json()},
       {"steps", table.steps}},
      absl::StrCat(table.text, "\n", verdict, culprit ? ": the culprit is " + culprit->pass : "",
                   table.culprit_module.empty() ? "" : " in ", table.culprit_module, "\n", saved));
  return culprit ? kFault : table.verdict == Verdict::kUnknown ? kUndecided : kFine;
}

Outcome Prove(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const Module before, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Module after, LoadModule(flags.second_file));
  HLOV_ASSIGN_OR_RETURN(const CheckOptions options, OptionsFor(before, flags));
  HLOV_ASSIGN_OR_RETURN(const Judgement judgement, CheckEquivalence(before, after, options));
  return Report(judgement, flags);
}

Outcome ProveBuffers(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const Module module, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const CheckOptions options, OptionsFor(module, flags));
  if (flags.second_file.empty()) return Report(CheckBuffers(module, nullptr, options), flags);
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.second_file));
  HLOV_ASSIGN_OR_RETURN(const BufferPlan plan, ParsePlan(text, module, flags.second_file));
  return Report(CheckBuffers(module, &plan, options), flags);
}

}  // namespace hlov::cli
