#include "hlov/fuzz/trial/native_check.h"

#include "hlov/fuzz/trial/exactness.h"

namespace hlov {
namespace {

constexpr const char* kLeftOpen = "HLO leaves the result open";
// Loose enough for any algorithm in f32, at the lengths that are generated.
constexpr Tolerance kFftTolerance = {.relative = 1e-3, .absolute = 1e-3};

TrialResult BackendFails(const Trial& trial, const char* property, absl::string_view seen) {
  return {.failure = Failure{
              .culprit = BackendCulprit(trial), .property = property, .seen = std::string(seen)}};
}

struct NativeRun {
  Observation observed;
  Leaves arguments_afterwards;
};

absl::StatusOr<NativeRun> Run(const Trial& trial, Workspace& workspace) {
  RecordingHost host;
  NativeRun run;
  HLOV_RETURN_IF_ERROR(workspace.SetArguments(trial.inputs));
  HLOV_RETURN_IF_ERROR(workspace.Execute({.host = &host, .order_seed = trial.seed}));
  HLOV_ASSIGN_OR_RETURN(run.arguments_afterwards, workspace.Arguments());
  HLOV_ASSIGN_OR_RETURN(run.observed.results, workspace.Results());
  run.observed.events = host.events();
  return run;
}

// Why the code may rightly differ from the interpreter as it does, if it may.
std::optional<std::string> WhyDifferenceIsAllowed(const Trial& trial, const Module& module,
                                                  const Observation& expected,
                                                  const Observation& actual) {
  if (expected.unspecified) return kLeftOpen;
  if (!trial.options.strict_float && HasFloats(module)) {
    const bool only_in_signs_of_zeros = !FindDifference(expected, actual, kAnySignOfZero);
    if (only_in_signs_of_zeros || !IsExactRun(module, trial.inputs, kMaxTrialSteps))
      return "fast code rounds differently";
  }
  const TargetTraits traits = MakeTarget(trial.options)->traits();
  if ((traits.has_own_complex_functions && HasComplexFunction(module)) ||
      (traits.has_own_real_functions && HasRealLibraryFunction(module)))
    return "the GPU's functions round differently";
  if (HasOp(module, Opcode::kFft) && !FindDifference(expected, actual, kFftTolerance))
    return "FFTs round differently";
  return std::nullopt;
}

}  // namespace

TrialResult CheckNativeCode(const Trial& trial, const Trace& trace, const Observation& expected) {
  const BufferPlan& plan = trace.plan.value();
  const absl::StatusOr<Executable> executable =
      BuildExecutable(trace.output(), plan, trial.options);
  const bool is_ready_for_code = trace.steps.back().must_hold.HasAll(kReadyForCode);
  if (absl::IsUnimplemented(executable.status()) && !is_ready_for_code)
    return {.skipped = "the passes left an op that the back end does not take"};
  if (!executable.ok())
    return BackendFails(trial, properties::kError, executable.status().message());
  absl::StatusOr<Workspace> workspace = executable->NewWorkspace();
  if (!workspace.ok()) return BackendFails(trial, properties::kError, workspace.status().message());

  const absl::StatusOr<NativeRun> run = Run(trial, *workspace);
  if (!run.ok()) {
    // A false promise of unique indices is a race, which the simulator reports as an error.
    if (expected.unspecified && MakeTarget(trial.options)->traits().is_massively_parallel)
      return {.skipped = kLeftOpen};
    return BackendFails(trial, properties::kError, run.status().message());
  }

  for (size_t i = 0; i < run->arguments_afterwards.size(); ++i) {
    const int allocation = executable->layout().arguments[i].allocation;
    const bool must_survive = allocation >= 0 && !plan.allocations[allocation].live_out;
    if (must_survive && run->arguments_afterwards[i] != trial.inputs[i])
      return BackendFails(trial, properties::kResult, OverwrittenArgumentText(i));
  }
  const std::optional<std::string> difference = FindDifference(expected, run->observed);
  if (!difference) return {};
  const std::optional<std::string> reason =
      WhyDifferenceIsAllowed(trial, *trace.input, expected, run->observed);
  if (reason) return {.skipped = reason};
  return BackendFails(trial, properties::kResult, *difference);
}

}  // namespace hlov
