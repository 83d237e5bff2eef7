#include "hlov/testing/pass_matchers.h"

#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/proofs/check/check.h"
#include "hlov/testing/modules.h"
#include "hlov/testing/properties.h"

namespace hlov {
namespace {

Complaint TryModule(const Pass& pass, const std::string& text) {
  absl::StatusOr<Module> module = ParseModule(text);
  if (!module.ok()) return std::string(module.status().message());
  const absl::StatusOr<Trace> trace = RunTraced({.passes = {pass}}, *std::move(module));
  if (!trace.ok()) return std::string(trace.status().message());
  if (&trace->output() == trace->input.get()) return "it changed nothing";
  for (const CheckedStep& step : CheckTrace(*trace, DoubleChecking()).steps) {
    if (step.judgement.verdict == Verdict::kProved) continue;
    return absl::StrCat(step.property, " is ", Name(step.judgement.verdict), ": ",
                        step.judgement.reason, "\nafter the pass:\n", ModuleText(trace->output()));
  }
  return std::nullopt;
}

Complaint TryRandomModules(const Pass& pass, int count) {
  const TrialOptions options{.own_passes = {pass}};
  std::optional<Finding> finding;
  const auto check = [&](const Module& module) -> Complaint {
    Random random(module.instruction_count());
    Trial trial = OrDie(DrawTrial(module, random));
    trial.passes = OnlyPasses({pass.name});
    const std::optional<Failure> failure = OrDie(RunTrial(trial, options)).failure;
    if (!failure) return std::nullopt;
    finding = {.trial = trial, .failure = *failure};
    return failure->cause();
  };
  // The reducer shrinks a failure further than rapidcheck would, and sooner.
  const std::optional<Counterexample> found = FindCounterexample(count, check, /*shrink=*/false);
  if (finding)
    return "it fails on\n" + FindingText(ReduceFinding(*finding, options).value_or(*finding));
  if (found) return found->complaint;
  return std::nullopt;
}

MATCHER_P2(GivesNoComplaint, promise, check, promise) {
  const Complaint complaint = check(arg);
  if (complaint) *result_listener << *complaint;
  return !complaint.has_value();
}

}  // namespace

testing::Matcher<Pass> IsProvedOn(std::string module_text) {
  return GivesNoComplaint(
      std::string("changes the module, and is proved right"),
      [text = std::move(module_text)](const Pass& pass) { return TryModule(pass, text); });
}

testing::Matcher<Pass> SurvivesRandomModules(int count) {
  return GivesNoComplaint(absl::StrCat("keeps the meaning of ", count, " random modules"),
                          [count](const Pass& pass) { return TryRandomModules(pass, count); });
}

}  // namespace hlov
