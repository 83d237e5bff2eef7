// check, prove and prove-buffers.
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "hlov/cli/io.h"
#include "hlov/core/text/files.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/proofs/buffers.h"
#include "hlov/proofs/check.h"
#include "hlov/proofs/equivalence.h"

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

}  // namespace

Outcome Check(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const CheckOptions options, OptionsFor(module, flags));
  HLOV_ASSIGN_OR_RETURN(const Trace trace,
                        RunTraced(CpuPipeline(flags.compile), std::move(module)));
  const CheckReport report = CheckTrace(trace, options);
  Json steps = Json::array();
  std::string text;
  for (const auto& [pass, property, changed, judgement] : report.steps) {
    const std::string verdict(Name(judgement.verdict));
    steps.push_back({{"pass", pass},
                     {"property", property},
                     {"verdict", verdict},
                     {"reason", judgement.reason},
                     {"changed", changed}});
    absl::StrAppendFormat(&text, "%-8s %-12s %s%s\n", verdict, property, pass,
                          changed ? "" : " (no change)");
    if (!judgement.reason.empty())
      absl::StrAppend(&text, "    ", absl::StrReplaceAll(judgement.reason, {{"\n", "\n    "}}),
                      "\n");
  }
  const CheckedStep* culprit = report.culprit();
  const std::string verdict(Name(report.verdict()));
  HLOV_ASSIGN_OR_RETURN(const std::string saved,
                        SaveWitness(culprit ? culprit->judgement : Judgement{}, flags));
  absl::StrAppend(&text, "\n", verdict, culprit ? ": the culprit is " + culprit->pass : "", "\n",
                  saved);
  Print(
      flags,
      {{"verdict", verdict}, {"culprit", culprit ? Json(culprit->pass) : Json()}, {"steps", steps}},
      text);
  return culprit ? kFault : report.verdict() == Verdict::kUnknown ? kUndecided : kFine;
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
