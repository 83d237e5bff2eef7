#include "hlov/fuzz/trial/native_check.h"

#include "hlov/fuzz/trial/exactness.h"
#include "hlov/fuzz/trial/fenced_run.h"
#include "hlov/oracles/compare/inputs.h"

namespace hlov {
namespace {

// Compiling takes far longer than running, so the code also runs on inputs of these ranges.
constexpr std::pair<ValueRange, FencedEnd> kFurtherRuns[] = {
    {ValueRange::kWithExtremes, FencedEnd::kLast}, {ValueRange::kExactSums, FencedEnd::kFirst}};
// A second compilation must give the same bytes. It costs as much as the first, so it is rare.
constexpr uint64_t kCompiledTwiceOneIn = 64;

TrialResult BackendFails(const Trial& trial, const char* property, absl::string_view seen) {
  return {.failure = Failure{
              .culprit = BackendCulprit(trial), .property = property, .seen = std::string(seen)}};
}

absl::StatusOr<NativeRun> Run(const Executable& executable, const Leaves& inputs,
                              std::optional<FencedEnd> fence, const RunOptions& options) {
  if (fence && CanRunFenced(executable)) return RunFenced(executable, inputs, *fence, options);
  NativeRun outcome;
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, executable.NewWorkspace());
  HLOV_RETURN_IF_ERROR(workspace.SetArguments(inputs));
  HLOV_RETURN_IF_ERROR(workspace.Execute(options));
  HLOV_ASSIGN_OR_RETURN(outcome.arguments_afterwards, workspace.Arguments());
  HLOV_ASSIGN_OR_RETURN(outcome.results, workspace.Results());
  return outcome;
}

Leeway LeewayOf(const CodeOptions& options, const Module& module) {
  const TargetTraits traits = MakeTarget(options)->traits();
  const bool rounds = (!options.strict_float && HasFloats(module)) || HasOp(module, Opcode::kFft) ||
                      (traits.has_own_complex_functions && HasComplexFunction(module)) ||
                      (traits.has_own_real_functions && HasRealLibraryFunction(module));
  return rounds ? Leeway::kRounding : Leeway::kNone;
}

TrialResult CheckRun(const Trial& trial, const Module& module, const Executable& executable,
                     const Leaves& inputs, const Observation& expected,
                     std::optional<FencedEnd> fence) {
  RecordingHost host;
  const absl::StatusOr<NativeRun> run =
      Run(executable, inputs, fence, {.host = &host, .order_seed = trial.seed});
  if (!run.ok()) {
    // A false promise of unique indices is a race, which the simulator reports as an error.
    if (expected.unspecified && MakeTarget(trial.options)->traits().is_massively_parallel)
      return {.skipped = "HLO leaves the result open"};
    return BackendFails(trial, properties::kError, run.status().message());
  }

  const ExecutableLayout& layout = executable.layout();
  for (size_t i = 0; i < run->arguments_afterwards.size(); ++i) {
    const ExecutableLayout::Port& port = layout.arguments[i];
    const bool must_survive = port.has_allocation() && !layout.IsDonated(port);
    if (must_survive && run->arguments_afterwards[i] != inputs[i])
      return BackendFails(trial, properties::kResult, OverwrittenArgumentText(i));
  }
  Observation observed;
  observed.results = run->results;
  observed.events = host.events();
  const ResultComparison comparison =
      CompareResults(module, inputs, expected, observed, LeewayOf(trial.options, module));
  if (comparison.difference)
    return BackendFails(trial, properties::kResult, *comparison.difference);
  return {.skipped = comparison.undecided, .elements = comparison.elements};
}

// The bounds on a composite op are only estimated, and those on its expansion are worked out.
const Module& FirstExpandedModule(const Trace& trace) {
  for (const Trace::Step& step : trace.steps) {
    if (step.must_hold.Has(Invariant::kExpanded)) return *step.module;
  }
  return *trace.input;
}

bool CompilesToSameBytes(const Trial& trial, const Trace& trace, const Executable& first) {
  const absl::StatusOr<CompiledModule> second =
      MakeTarget(trial.options)->Build(trace.output().Clone(), trace.plan.value());
  return second.ok() && Serialize(*second) == Serialize(first.compiled());
}

}  // namespace

TrialResult CheckNativeCode(const Trial& trial, const Trace& trace, const Observation& expected) {
  const absl::StatusOr<Executable> executable =
      BuildExecutable(trace.output(), trace.plan.value(), trial.options);
  const bool is_ready_for_code = trace.steps.back().must_hold.HasAll(kReadyForCode);
  if (absl::IsUnimplemented(executable.status()) && !is_ready_for_code)
    return {.skipped = "the passes left an op that the back end does not take"};
  if (!executable.ok())
    return BackendFails(trial, properties::kError, executable.status().message());

  const Module& module = *trace.input;
  if (trial.seed % kCompiledTwiceOneIn == 0 && !CompilesToSameBytes(trial, trace, *executable))
    return BackendFails(trial, properties::kResult, "a second compilation gave other bytes");
  const Module& expanded = FirstExpandedModule(trace);
  TrialResult result =
      CheckRun(trial, expanded, *executable, trial.inputs, expected, /*fence=*/std::nullopt);
  for (const auto& [range, fence] : kFurtherRuns) {
    if (result.failure) break;
    const absl::StatusOr<Leaves> inputs = RandomArguments(module, trial.seed + 1, range);
    if (!inputs.ok()) continue;
    const absl::StatusOr<Observation> observed = Observe(module, *inputs, kMaxTrialSteps);
    if (!observed.ok()) {
      result.skipped = "the interpreter's limits, on further inputs";
      continue;
    }
    const TrialResult further = CheckRun(trial, expanded, *executable, *inputs, *observed, fence);
    result.elements += further.elements;
    if (!result.skipped) result.skipped = further.skipped;
    if (further.failure) return {.failure = further.failure, .inputs = *inputs};
  }
  return result;
}

}  // namespace hlov
