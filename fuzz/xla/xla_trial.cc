#include "hlov/fuzz/xla/xla_trial.h"

#include <absl/strings/ascii.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/trial/compiler_runner.h"
#include "hlov/fuzz/trial/exactness.h"
#include "hlov/fuzz/xla/expectation.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/xla/xla_runner.h"
#include "hlov/proofs/check/check.h"

namespace hlov {
namespace {

constexpr int64_t kMaxSteps = 2'000'000;
constexpr const char* kXla = "xla";
constexpr int kInputsPerModule = 4;

// One for each process, since starting it takes as long as several modules.
XlaRunner& Xla() {
  static XlaRunner runner;
  return runner;
}

// XLA's message without the names and numbers, so that like refusals count together.
std::string Refusal(absl::string_view message) {
  constexpr size_t kMaxLength = 70;
  std::string kind(message.substr(0, message.find_first_of("%\n")));
  std::erase_if(kind, absl::ascii_isdigit);
  return "XLA refused: " + kind.substr(0, kMaxLength);
}

// The trial's module is the step before the first that XLA dumps.
absl::StatusOr<Trace> TraceOf(const Module& module, const std::filesystem::path& folder) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<DumpedModule> dumps, ListDump(folder));
  HLOV_ASSIGN_OR_RETURN(Trace trace, ReadDump(dumps.back()));
  trace.steps.insert(trace.steps.begin(),
                     {.pass = "import", .module = trace.input, .may_round = true});
  trace.input = std::make_shared<Module>(module.Clone());
  return trace;
}

class XlaTrial {
 public:
  XlaTrial(const Trial& trial, const Module& module, const TrialOptions& options)
      : trial_(trial), module_(module), options_(options) {}

  absl::StatusOr<TrialResult> Run() {
    const absl::Status status = Attempt();
    if (absl::IsAborted(status))
      return TrialResult{
          Failure{kXla, "crash", absl::StrCat(Xla().version(), ": ", status.message())}};
    if (absl::IsInvalidArgument(status)) return TrialResult{.skipped = Refusal(status.message())};
    HLOV_RETURN_IF_ERROR(status);
    return result_;
  }

 private:
  absl::Status Attempt() {
    if (trial_.any_floats) {
      // Most tries of a reduction pass, and need no dump.
      HLOV_RETURN_IF_ERROR(CompareWithinErrors());
      if (!wrong_.empty() && !options_.names_pass) result_.failure = {kXla, "result", wrong_};
      if (wrong_.empty() || !options_.names_pass) return absl::OkStatus();
    }
    HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
    options_.entering(kXla);
    HLOV_RETURN_IF_ERROR(Xla().Compile(trial_.module, trial_.xla_flags, *folder));
    if (wrong_.empty()) HLOV_RETURN_IF_ERROR(Compare(trial_.inputs));
    for (int i = 1; i < kInputsPerModule && wrong_.empty(); ++i) {
      const ValueRange range = HasFloats(module_) ? ValueRange::kExactSums
                               : i % 2 == 1       ? ValueRange::kWithExtremes
                                                  : ValueRange::kModerate;
      HLOV_ASSIGN_OR_RETURN(const Leaves inputs, RandomArguments(module_, trial_.seed + i, range));
      HLOV_RETURN_IF_ERROR(Compare(inputs));
    }

    options_.entering("checker");
    const absl::StatusOr<Trace> trace = TraceOf(module_, *folder);
    const CheckReport report = trace.ok() ? CheckTrace(*trace, OptionsForDump()) : CheckReport{};
    if (trace.ok()) options_.checked(*trace, report);
    result_.verdicts = CountVerdicts(report);
    const CheckedStep* culprit = report.culprit();
    if (culprit && wrong_.empty() && culprit->judgement.witness)
      HLOV_RETURN_IF_ERROR(Compare(culprit->judgement.witness->Materialize()));
    if (wrong_.empty()) {
      if (culprit)
        result_.skipped =
            absl::StrCat("XLA's result does not show the fault in its ", culprit->pass);
    } else if (culprit) {
      result_.failure = {culprit->pass, culprit->property,
                         absl::StrCat(wrong_, "\nin the dump, ", culprit->judgement.reason)};
    } else {
      const bool all_read =
          trace.ok() && trace->unreadable.empty() && report.verdict() != Verdict::kUnknown;
      result_.failure = {all_read ? BackendCulprit(trial_) : kXla, "result", wrong_};
    }
    if (result_.failure) result_.skipped.reset();
    return absl::OkStatus();
  }

  CheckOptions OptionsForDump() const {
    const Leaves& inputs = result_.inputs ? *result_.inputs : trial_.inputs;
    if (!trial_.any_floats) {
      return {.runs = 4,
              .seed = trial_.seed,
              .max_steps = kMaxSteps,
              .first_input = inputs,
              .solver_budget = 30'000};
    }
    return {.seed = trial_.seed,
            .first_input = inputs,
            .runner = CompilerRunner(),
            .jobs = AvailableCores()};
  }

  absl::Status CompareWithinErrors() {
    options_.entering("checker");
    const absl::StatusOr<Expectation> expected = ExpectationFor(module_, trial_.inputs);
    if (!expected.ok()) {
      result_.skipped =
          absl::StrCat("hlov has no result to compare with: ", expected.status().message());
      return absl::OkStatus();
    }
    options_.entering(kXla);
    HLOV_RETURN_IF_ERROR(Xla().Compile(trial_.module, trial_.xla_flags, /*dump_to=*/""));
    HLOV_ASSIGN_OR_RETURN(const XlaRunner::Outcome actual, Xla().Run(trial_.inputs));
    std::vector<NamedLeaf> leaves;
    for (const Literal& result : expected->results)
      leaves.push_back({"the result", result.shape()});
    HLOV_ASSIGN_OR_RETURN(const Leaves results, FitArrays(actual.results, "XLA", "out", leaves));
    if (const std::optional<std::string> fault = FindMismatch(*expected, results)) {
      NoteWrong(*fault, results);
    } else if (!HasRightValues(*expected)) {
      result_.skipped = "no element of the results has one right value on these inputs";
    }
    return absl::OkStatus();
  }

  void NoteWrong(absl::string_view fault, const Leaves& results) {
    wrong_ = absl::StrCat("with ", Xla().version(), ", ", fault);
    constexpr int64_t kMaxShown = 64;
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].size() <= kMaxShown)
        absl::StrAppend(&wrong_, "\n  out", i, " = ", LiteralText(results[i]));
    }
  }

  // Runs XLA, if there is exactly one right result for these inputs.
  absl::Status Compare(const Leaves& inputs) {
    options_.entering("checker");
    const absl::StatusOr<Observation> expected = Observe(module_, inputs, kMaxSteps);
    if (!expected.ok() || expected->unspecified ||
        (HasFloats(module_) && !IsExactRun(module_, inputs, kMaxSteps))) {
      result_.skipped = "some inputs have no one right result";
      return absl::OkStatus();
    }
    options_.entering(kXla);
    HLOV_ASSIGN_OR_RETURN(const XlaRunner::Outcome actual, Xla().Run(inputs));
    std::optional<std::string> fault = FindDifference(
        expected->results, actual.results, {.absolute = std::numeric_limits<double>::min()});
    for (size_t i = 0; i < inputs.size() && !fault; ++i) {
      if (actual.arguments.at(i).value_or(inputs[i]) != inputs[i])
        fault = absl::StrCat("argument ", i, " was overwritten, though it is not donated");
    }
    if (!fault) return absl::OkStatus();
    NoteWrong(*fault, actual.results);
    result_.inputs = inputs;
    return absl::OkStatus();
  }

  const Trial& trial_;
  const Module& module_;
  const TrialOptions& options_;
  // If not empty, what XLA got wrong.
  std::string wrong_;
  TrialResult result_;
};

}  // namespace

Trial DrawXlaTrial(const Module& module, Random& random) {
  Trial trial{.module = ModuleText(module), .seed = random.Bits(), .target = FuzzTarget::kXla};
  trial.inputs = *RandomArguments(
      module, trial.seed, HasFloats(module) ? ValueRange::kExactSums : ValueRange::kModerate);
  if (random.OneIn(3))
    trial.xla_flags.emplace_back("xla_cpu_copy_insertion_use_region_analysis=true");
  if (random.OneIn(6)) trial.xla_flags.emplace_back("xla_cpu_use_fusion_emitters=false");
  if (random.OneIn(4)) trial.xla_flags.emplace_back("xla_backend_optimization_level=0");
  if (random.OneIn(8))
    trial.xla_flags.emplace_back("xla_cpu_enable_concurrency_optimized_scheduler=false");
  return trial;
}

absl::StatusOr<TrialResult> RunXlaTrial(const Trial& trial, const Module& module,
                                        const TrialOptions& options) {
  return XlaTrial(trial, module, options).Run();
}

}  // namespace hlov
