#include "hlov/fuzz/xla/xla_trial.h"

#include <absl/strings/ascii.h>

#include "hlov/core/base/files.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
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

// Compiling takes far longer than running, so each compilation is run several times.
constexpr int kInputsPerModule = 4;

// Flags that send a module down another path through XLA.
struct FlagChance {
  FuzzTarget target;
  const char* flag;
  int64_t one_in;
};
constexpr FlagChance kFlags[] = {
    {FuzzTarget::kXla, "xla_cpu_copy_insertion_use_region_analysis=true", 3},
    {FuzzTarget::kXla, "xla_cpu_use_fusion_emitters=false", 6},
    {FuzzTarget::kXla, "xla_backend_optimization_level=0", 4},
    {FuzzTarget::kXla, "xla_cpu_enable_concurrency_optimized_scheduler=false", 8},
    {FuzzTarget::kXlaGpu, "xla_gpu_copy_insertion_use_region_analysis=true", 3},
    {FuzzTarget::kXlaGpu, "xla_gpu_enable_triton_gemm=false", 2},
    {FuzzTarget::kXlaGpu, "xla_gpu_enable_dynamic_slice_fusion=true", 4},
    {FuzzTarget::kXlaGpu, "xla_gpu_enable_while_loop_double_buffering=true", 6},
    {FuzzTarget::kXlaGpu, "xla_gpu_enable_pipelined_all_reduce=true", 4},
    {FuzzTarget::kXlaGpu, "xla_gpu_enable_pipelined_all_gather=true", 4},
};

XlaPlatform PlatformOf(FuzzTarget target) {
  return target == FuzzTarget::kXlaGpu ? XlaPlatform::kGpu : XlaPlatform::kCpu;
}

// They last as long as the process, since starting one takes as long as several modules.
XlaRunner& XlaFor(const Trial& trial, const Module& module) {
  static std::map<std::pair<FuzzTarget, int64_t>, XlaRunner> runners;
  return runners.try_emplace({trial.target, HeaderCounts(module).total()}, PlatformOf(trial.target))
      .first->second;
}

// XLA's message without the names and numbers, so that like refusals count together.
std::string RefusalText(absl::string_view message) {
  message = absl::StripLeadingAsciiWhitespace(message);
  constexpr size_t kMaxLength = 70;
  std::string kind(message.substr(0, message.find_first_of("%\n")));
  std::erase_if(kind, absl::ascii_isdigit);
  return "XLA refused: " + kind.substr(0, kMaxLength);
}

std::string WrongResultText(const XlaRunner& xla, absl::string_view difference,
                            const Leaves& results) {
  constexpr int64_t kMaxElementsShown = 64;
  std::string text = absl::StrCat("with ", xla.version(), ", ", difference);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].size() <= kMaxElementsShown)
      absl::StrAppend(&text, "\n  out", i, " = ", LiteralText(results[i]));
  }
  return text;
}

std::optional<std::string> FindOverwrittenArgument(const Leaves& inputs,
                                                   const XlaRunner::Outcome& actual) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Literal>& afterwards = actual.arguments.at(i);
    if (afterwards && afterwards->bytes() != inputs[i].bytes()) return OverwrittenArgumentText(i);
  }
  return std::nullopt;
}

// NumPy has no names for some types, so their arrays come as plain bytes.
absl::StatusOr<Leaves> WithTypesOf(const Leaves& expected, const Leaves& actual) {
  std::vector<NamedLeaf> leaves;
  for (const Literal& result : expected) leaves.push_back({"the result", result.shape()});
  return FitArrays(actual, "XLA", "out", leaves);
}

// XLA flushes denormals, so floats get no extremes.
ValueRange RangeOfInput(const Module& module, int number) {
  if (number % 2 == 0) return ValueRange::kModerate;
  return HasFloats(module) ? ValueRange::kExactSums : ValueRange::kWithExtremes;
}

// The dump, after a first step from the trial's module to the one that XLA started from.
absl::StatusOr<Trace> ReadTrace(const Module& module, const std::filesystem::path& folder) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<DumpedModule> dumps, ListDump(folder));
  HLOV_ASSIGN_OR_RETURN(Trace trace, ReadDump(dumps.back()));
  trace.steps.insert(trace.steps.begin(),
                     {.pass = culprits::kXlaImport, .module = trace.input, .may_round = true});
  trace.input = std::make_shared<Module>(module.Clone());
  return trace;
}

// The errors of its steps are those of XlaRunner.
class XlaTrial {
 public:
  XlaTrial(const Trial& trial, const Module& module, const TrialOptions& options)
      : trial_(trial), module_(module), options_(options), xla_(XlaFor(trial, module)) {}

  absl::StatusOr<TrialResult> Run() {
    if (trial_.target == FuzzTarget::kXlaGpu) return CheckWithoutRunning();
    if (trial_.any_floats) {
      // Most tries of a reduction pass, and need no dump.
      HLOV_RETURN_IF_ERROR(CompareWithinErrors());
      if (!wrong_result_) return result_;
      if (!options_.names_pass) return Blame(culprits::kXla, properties::kResult, *wrong_result_);
    }
    HLOV_ASSIGN_OR_RETURN(const auto dump_folder, MakeTemporaryFolder());
    options_.entering(culprits::kXla);
    HLOV_RETURN_IF_ERROR(xla_.Compile(trial_.module, trial_.xla_flags, *dump_folder));
    HLOV_RETURN_IF_ERROR(LookForWrongResult());
    return JudgeByDump(*dump_folder);
  }

 private:
  // A failure outweighs any inputs that had to be skipped.
  TrialResult Blame(std::string culprit, std::string property, std::string seen) {
    result_.skipped.reset();
    result_.failure = {
        .culprit = std::move(culprit), .property = std::move(property), .seen = std::move(seen)};
    return result_;
  }

  // A pass that leaves an ill-formed module makes XLA give up later, so the dump of a compilation
  // that failed is checked too.
  absl::StatusOr<TrialResult> CheckWithoutRunning() {
    HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
    options_.entering(culprits::kXla);
    absl::Status compiled = xla_.Compile(trial_.module, trial_.xla_flags, *folder);
    if (!compiled.ok() && !absl::IsInvalidArgument(compiled)) return compiled;
    options_.entering(culprits::kChecker);
    const absl::StatusOr<Trace> trace = ReadTrace(module_, *folder);
    if (!trace.ok()) {
      HLOV_RETURN_IF_ERROR(compiled);
      return TrialResult{.skipped = "the dump could not be read"};
    }
    const CheckReport report = CheckTrace(*trace, OptionsForDump());
    options_.checked(*trace, report);
    result_.verdicts = CountVerdicts(report);
    const CheckedStep* step = report.culprit();
    // If XLA refuses a module for what it is, a wrong step on the way has harmed nobody.
    if (!compiled.ok() && (step == nullptr || step != &report.steps.back()))
      result_.skipped = RefusalText(compiled.message());
    if (step == nullptr || result_.skipped) return result_;
    // After the partitioner, a witness has rows for the devices and does not fit the module.
    if (const std::optional<Arguments>& witness = step->judgement.witness) {
      Leaves inputs = witness->Materialize();
      if (VerifyArguments({ArgumentShapes(module_)}, inputs).ok())
        result_.inputs = std::move(inputs);
    }
    return Blame(step->pass, step->property,
                 absl::StrCat("in the dump of ", xla_.version(), ", with nothing run on a GPU, ",
                              step->judgement.reason));
  }

  absl::Status LookForWrongResult() {
    if (!wrong_result_) HLOV_RETURN_IF_ERROR(CompareWithInterpreter(trial_.inputs));
    for (int i = 1; i < kInputsPerModule; ++i) {
      if (wrong_result_) break;
      HLOV_ASSIGN_OR_RETURN(const Leaves inputs,
                            RandomArguments(module_, trial_.seed + i, RangeOfInput(module_, i)));
      HLOV_RETURN_IF_ERROR(CompareWithInterpreter(inputs));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TrialResult> JudgeByDump(const std::filesystem::path& folder) {
    options_.entering(culprits::kChecker);
    const absl::StatusOr<Trace> trace = ReadTrace(module_, folder);
    if (!trace.ok()) {
      if (!wrong_result_) return result_;
      return Blame(culprits::kXla, properties::kResult, *wrong_result_);
    }
    const CheckReport report = CheckTrace(*trace, OptionsForDump());
    options_.checked(*trace, report);
    result_.verdicts = CountVerdicts(report);
    const CheckedStep* refuted = report.culprit();
    if (refuted != nullptr) return JudgeRefutedStep(*refuted);
    if (!wrong_result_) return result_;
    // Only if no pass can be at fault is it the back end.
    const bool passes_are_right =
        trace->unreadable.empty() && report.verdict() != Verdict::kUnknown;
    const std::string culprit = passes_are_right ? BackendCulprit(trial_) : culprits::kXla;
    return Blame(culprit, properties::kResult, *wrong_result_);
  }

  // A refutation alone is no finding, since hlov may read an op otherwise than XLA does.
  absl::StatusOr<TrialResult> JudgeRefutedStep(const CheckedStep& step) {
    if (!wrong_result_ && step.judgement.witness) {
      const Leaves inputs = step.judgement.witness->Materialize();
      if (VerifyArguments({ArgumentShapes(module_)}, inputs).ok())
        HLOV_RETURN_IF_ERROR(CompareWithInterpreter(inputs));
    }
    if (!wrong_result_) {
      result_.skipped = absl::StrCat("XLA's result does not show the fault in its ", step.pass);
      return result_;
    }
    return Blame(step.pass, step.property,
                 absl::StrCat(*wrong_result_, "\nin the dump, ", step.judgement.reason));
  }

  CheckOptions OptionsForDump() const {
    const Leaves& inputs = result_.inputs ? *result_.inputs : trial_.inputs;
    // A whole model gets the effort of `hlov check`.
    if (trial_.any_floats) {
      return {.seed = trial_.seed,
              .first_input = inputs,
              .runner = CompilerRunner(),
              .jobs = AvailableCores()};
    }
    return {.runs = 4,
            .seed = trial_.seed,
            .max_steps = kMaxTrialSteps,
            .first_input = inputs,
            .solver_budget = 30'000};
  }

  // Compiles without a dump, and runs the trial's inputs.
  absl::Status CompareWithinErrors() {
    options_.entering(culprits::kChecker);
    const absl::StatusOr<Expectation> expected = ExpectationFor(module_, trial_.inputs);
    if (!expected.ok()) {
      result_.skipped =
          absl::StrCat("hlov has no result to compare with: ", expected.status().message());
      return absl::OkStatus();
    }
    options_.entering(culprits::kXla);
    HLOV_RETURN_IF_ERROR(xla_.Compile(trial_.module, trial_.xla_flags, /*dump_to=*/""));
    HLOV_ASSIGN_OR_RETURN(const XlaRunner::Outcome actual, xla_.Run(trial_.inputs));
    HLOV_ASSIGN_OR_RETURN(const Leaves results, WithTypesOf(expected->results, actual.results));
    const std::optional<std::string> mismatch = FindMismatch(*expected, results);
    if (mismatch) {
      wrong_result_ = WrongResultText(xla_, *mismatch, results);
    } else if (!HasRightValues(*expected)) {
      result_.skipped = "no element of the results has one right value on these inputs";
    }
    return absl::OkStatus();
  }

  // Runs what XLA compiled last.
  absl::Status CompareWithInterpreter(const Leaves& inputs) {
    options_.entering(culprits::kChecker);
    const absl::StatusOr<Observation> expected = Observe(module_, inputs, kMaxTrialSteps);
    if (!expected.ok()) {
      result_.skipped = "the interpreter's limits";
      return absl::OkStatus();
    }
    options_.entering(culprits::kXla);
    HLOV_ASSIGN_OR_RETURN(const XlaRunner::Outcome outcome, xla_.Run(inputs));
    options_.entering(culprits::kChecker);
    HLOV_ASSIGN_OR_RETURN(const Leaves results, WithTypesOf(expected->results, outcome.results));
    const ResultComparison comparison =
        CompareResults(module_, inputs, *expected, {.results = results},
                       HasFloats(module_) ? Leeway::kDrift : Leeway::kNone);
    result_.elements += comparison.elements;
    if (comparison.undecided) result_.skipped = comparison.undecided;
    const std::optional<std::string> fault =
        comparison.difference ? comparison.difference : FindOverwrittenArgument(inputs, outcome);
    if (fault) {
      wrong_result_ = WrongResultText(xla_, *fault, results);
      result_.inputs = inputs;
    }
    return absl::OkStatus();
  }

  const Trial& trial_;
  const Module& module_;
  const TrialOptions& options_;
  XlaRunner& xla_;
  // What XLA got wrong, once a run has shown something.
  std::optional<std::string> wrong_result_;
  TrialResult result_;
};

}  // namespace

absl::Status CheckXlaStarts(FuzzTarget target) {
  return IsXla(target) ? XlaRunner(PlatformOf(target)).Start() : absl::OkStatus();
}

Trial DrawXlaTrial(const Module& module, FuzzTarget target, Random& random) {
  Trial trial{.module = ModuleText(module), .seed = random.Bits(), .target = target};
  trial.inputs = *RandomArguments(module, trial.seed, RangeOfInput(module, /*number=*/0));
  for (const FlagChance& chance : kFlags) {
    if (chance.target == target && random.OneIn(chance.one_in))
      trial.xla_flags.emplace_back(chance.flag);
  }
  return trial;
}

absl::StatusOr<TrialResult> RunXlaTrial(const Trial& trial, const Module& module,
                                        const TrialOptions& options) {
  absl::StatusOr<TrialResult> result = XlaTrial(trial, module, options).Run();
  const absl::Status& status = result.status();
  if (absl::IsAborted(status)) {
    const std::string seen = absl::StrCat(XlaFor(trial, module).version(), ": ", status.message());
    return TrialResult{
        .failure =
            Failure{.culprit = culprits::kXla, .property = properties::kCrash, .seen = seen}};
  }
  if (absl::IsInvalidArgument(status)) return TrialResult{.skipped = RefusalText(status.message())};
  return result;
}

}  // namespace hlov
