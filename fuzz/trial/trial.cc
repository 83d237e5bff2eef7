#include "hlov/fuzz/trial/trial.h"

#include <regex>

#include "hlov/core/ir/verifier.h"
#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/trial/command_pass.h"
#include "hlov/fuzz/trial/exactness.h"
#include "hlov/fuzz/trial/soundness.h"
#include "hlov/fuzz/xla/xla_trial.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/passes/order/sequence_effects.h"
#include "hlov/proofs/check/check.h"

namespace hlov {
namespace {

constexpr int64_t kMaxSteps = 2'000'000;
constexpr const char* kLeftOpen = "HLO leaves the result open";

// What holds after the passes. A pass is not to blame for what it does with a module that it was
// never meant to get, so that is an error.
absl::StatusOr<Invariants> PromisedOf(const Module& module, absl::Span<const Pass> passes) {
  Invariants given;
  if (passes.empty() || passes[0].contract.establishes.Has(Invariant::kEffectsSequenced))
    return FollowContracts(passes, given);
  Module sequenced = module.Clone();
  if (!SequenceEffects(sequenced)) given = {Invariant::kEffectsSequenced};
  // A pass that is tried alone may get its layouts from the module.
  if (passes.size() == 1 && VerifyLayouts(module).ok())
    given = given | Invariants{Invariant::kLaidOut};
  return FollowContracts(passes, given);
}

// Why a difference from the interpreter is no fault, if it is none.
std::optional<std::string> Excuse(const Trial& trial, const Module& module,
                                  const Observation& expected, const Observation& actual) {
  if (expected.unspecified) return kLeftOpen;
  const Tolerance signed_zeros{.absolute = std::numeric_limits<double>::min()};
  const bool may_round = !trial.options.strict_float && HasFloats(module);
  if (may_round && (!FindDifference(expected, actual, signed_zeros) ||
                    !IsExactRun(module, trial.inputs, kMaxSteps)))
    return "fast code rounds differently";
  const TargetTraits traits = MakeTarget(trial.options)->traits();
  if (traits.has_own_complex_functions &&
      HasInexactCall(module, /*real_too=*/traits.has_own_real_functions))
    return "the GPU's functions round differently";
  if (HasOp(module, Opcode::kFft) &&
      !FindDifference(expected, actual, {.relative = 1e-3, .absolute = 1e-3}))
    return "FFTs round differently";
  return std::nullopt;
}

void RunNativeCode(const Trial& trial, const Trace& trace, const BufferPlan& plan,
                   const Observation& expected, TrialResult& result) {
  const auto fail = [&](const char* property, absl::string_view seen) {
    result.failure = {BackendCulprit(trial), property, std::string(seen)};
  };
  const absl::StatusOr<Executable> executable =
      BuildExecutable(trace.output(), plan, trial.options);
  const bool prepared = trace.steps.back().must_hold.HasAll(kReadyForCode);
  if (absl::IsUnimplemented(executable.status()) && !prepared) {
    result.skipped = "the passes left an op that the back end does not take";
    return;
  }
  if (!executable.ok()) return fail("error", executable.status().message());
  absl::StatusOr<Workspace> workspace = executable->NewWorkspace();
  if (!workspace.ok()) return fail("error", workspace.status().message());
  RecordingHost host;
  absl::Status status = workspace->SetArguments(trial.inputs);
  if (status.ok()) status = workspace->Execute({.host = &host, .order_seed = trial.seed});
  const absl::StatusOr<Leaves> afterwards = status.ok() ? workspace->Arguments() : status;
  const absl::StatusOr<Leaves> results = afterwards.ok() ? workspace->Results() : afterwards;
  // A false promise of unique indices is a race.
  if (!results.ok() && expected.unspecified &&
      MakeTarget(trial.options)->traits().is_massively_parallel) {
    result.skipped = kLeftOpen;
    return;
  }
  if (!results.ok()) return fail("error", results.status().message());

  for (size_t i = 0; i < afterwards->size(); ++i) {
    const int allocation = executable->layout().arguments[i].allocation;
    if (allocation >= 0 && !plan.allocations[allocation].live_out &&
        (*afterwards)[i] != trial.inputs[i]) {
      return fail("result",
                  absl::StrCat("argument ", i, " was overwritten, though it is not donated"));
    }
  }
  const Observation actual{*results, host.events()};
  const std::optional<std::string> difference = FindDifference(expected, actual);
  if (difference) result.skipped = Excuse(trial, *trace.input, expected, actual);
  if (difference && !result.skipped) fail("result", *difference);
}

absl::StatusOr<TrialResult> CheckSteps(const Trial& trial, const Trace& trace,
                                       const TrialOptions& options) {
  const CheckReport report = CheckTrace(trace, {.runs = 16,
                                                .seed = trial.seed,
                                                .max_steps = kMaxSteps,
                                                .first_input = trial.inputs,
                                                .runs_when_proved = 1,
                                                .solver_budget = 100'000});
  options.checked(trace, report);
  TrialResult result{.verdicts = CountVerdicts(report)};
  const CheckedStep* culprit = report.culprit();
  if (!culprit) return result;
  const Judgement& judgement = culprit->judgement;
  // A module that is wrong as given says nothing about the compiler.
  if (culprit->pass == "input" && !judgement.contradicts_proof) return Invalid(judgement.reason);
  result.failure = judgement.contradicts_proof
                       ? Failure{"prover", culprit->property,
                                 absl::StrCat(culprit->pass, " was proved, but ", judgement.reason)}
                       : Failure{culprit->pass, culprit->property, judgement.reason};
  return result;
}

}  // namespace

std::string BackendCulprit(const Trial& trial) {
  if (trial.target == FuzzTarget::kXla) return "xla-backend";
  return absl::StrCat(MakeTarget(trial.options)->name(), "-backend");
}

std::string Failure::signature() const {
  if (property != "crash") return cause();
  // As in `the process died (Aborted): hlov: internal error at fusion.cc:12: expected ...`.
  static const std::regex kDeath(R"(died \(([^)]*)\))");
  static const std::regex kFailedCheck(
      R"((?:internal error at |\bF[0-9]{4} [^\n\]]* )([\w.]+:[0-9]+))");
  std::smatch death;
  std::smatch check;
  std::regex_search(seen, death, kDeath);
  std::regex_search(seen, check, kFailedCheck);
  return absl::StrCat(cause(), " ", death.str(1), " ", check.str(1));
}

absl::StatusOr<FuzzTarget> FuzzTargetNamed(absl::string_view name) {
  const auto* found = absl::c_find(kFuzzTargetNames, name);
  if (found == std::end(kFuzzTargetNames))
    return Invalid("'", name, "' is not a target; the targets are ",
                   absl::StrJoin(kFuzzTargetNames, ", "));
  return static_cast<FuzzTarget>(found - std::begin(kFuzzTargetNames));
}

absl::StatusOr<Trial> DrawTrial(const Module& module, Random& random, Backend backend) {
  Trial trial{.module = ModuleText(module),
              .passes = DrawPasses(random, {.backend = backend}),
              .seed = random.Bits(),
              .options = {.backend = backend}};
  trial.options.strict_float = !MayBeExact(module) || random.OneIn(8);
  const std::unique_ptr<const Target> target = MakeTarget(trial.options);
  // Waking a CPU's threads for small kernels slows a campaign, so there it is the rarer case.
  if (random.OneIn(4) != target->traits().is_massively_parallel)
    trial.options.min_parallel_work = 1;
  if (!random.OneIn(4)) trial.options.min_library_work = 1;
  // Narrower processors take other paths through the code generator.
  const std::vector<std::string> processors = target->OtherRunnableProcessors();
  if (!processors.empty() && random.OneIn(4)) trial.options.processor = random.Choose(processors);
  const bool whole_numbers = !trial.options.strict_float && HasFloats(module);
  const ValueRange range = whole_numbers     ? ValueRange::kExactSums
                           : random.OneIn(3) ? ValueRange::kWithExtremes
                                             : ValueRange::kModerate;
  HLOV_ASSIGN_OR_RETURN(trial.inputs, RandomArguments(module, trial.seed, range));
  return trial;
}

Trial GenerateTrial(uint64_t seed, Backend backend) {
  Random random(seed);
  const Module module = GenerateModule(random);
  return *DrawTrial(module, random, backend);
}

absl::StatusOr<TrialResult> RunTrial(const Trial& trial, const TrialOptions& options) {
  options.entering("checker");
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(trial.module, ""));
  if (trial.target == FuzzTarget::kXla) return RunXlaTrial(trial, module, options);
  HLOV_ASSIGN_OR_RETURN(Pipeline pipeline,
                        PipelineOf(trial.passes, {trial.options}, options.own_passes));
  HLOV_ASSIGN_OR_RETURN(const Invariants promised, PromisedOf(module, pipeline.passes));
  const absl::StatusOr<Observation> expected = Observe(module, trial.inputs, kMaxSteps);
  if (absl::IsResourceExhausted(expected.status()))
    return TrialResult{.skipped = "the interpreter's limits"};
  HLOV_RETURN_IF_ERROR(expected.status());

  if (promised.HasAll(kReadyForBuffers)) pipeline.assign_buffers = AssignBuffers;
  options.edit_pipeline(pipeline);
  std::string stage;
  const auto announced = [&](absl::string_view name, auto run) {
    return [&, name = std::string(name), run](auto& argument) {
      options.entering(stage = name);
      return run(argument);
    };
  };
  for (Pass& pass : pipeline.passes) pass.run = announced(pass.name, pass.run);
  if (pipeline.assign_buffers)
    pipeline.assign_buffers = announced(kBufferAssignmentStep, pipeline.assign_buffers);
  const absl::StatusOr<Trace> trace = RunTraced(pipeline, std::move(module));
  if (absl::IsFailedPrecondition(trace.status()) && stage == kCommandPassName)
    return trace.status();
  if (!trace.ok())
    return TrialResult{Failure{stage, "error", std::string(trace.status().message())}};

  options.entering("checker");
  if (trial.target == FuzzTarget::kProver) return ProbeProver(*trace, trial.seed, options);
  HLOV_ASSIGN_OR_RETURN(TrialResult result, CheckSteps(trial, *trace, options));
  // After a pass that may round, the interpreter's results on the input are no longer exact.
  const bool is_exact =
      absl::c_none_of(trace->steps, [](const Trace::Step& step) { return step.may_round; });
  const std::optional<BufferPlan>& plan = trace->plan;
  if (plan && is_exact && !result.failure && options.run_native_code) {
    options.entering(BackendCulprit(trial));
    RunNativeCode(trial, *trace, *plan, *expected, result);
  }
  return result;
}

}  // namespace hlov
