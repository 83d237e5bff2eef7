#include "hlov/fuzz/trial/trial.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/trial/command_pass.h"
#include "hlov/fuzz/trial/exactness.h"
#include "hlov/fuzz/trial/native_check.h"
#include "hlov/fuzz/trial/soundness.h"
#include "hlov/fuzz/xla/xla_trial.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/passes/order/sequence_effects.h"
#include "hlov/passes/simplify/reduce_splitter.h"

namespace hlov {
namespace {

CodeOptions DrawCodeOptions(const Module& module, Random& random, Backend backend) {
  CodeOptions options{.backend = backend};
  // Most users run fast code, but strict code is held to every bit. Random numbers have no bounds.
  options.strict_float = random.OneIn(4) || HasOp(module, Opcode::kRng);
  const std::unique_ptr<const Target> target = MakeTarget(options);
  // Generated arrays are too small for threads and libraries, unless the thresholds come down.
  // Waking a CPU's threads for small kernels slows a campaign, so there it is the rarer case.
  const bool is_rare_case = random.OneIn(4);
  const bool is_parallel = target->traits().is_massively_parallel ? !is_rare_case : is_rare_case;
  if (is_parallel) options.min_parallel_work = 1;
  if (!random.OneIn(6)) options.min_library_work = 1;
  if (!target->traits().is_massively_parallel && !random.OneIn(3))
    options.schedule_seed = random.Between(1, 1 << 16);
  // Narrower processors take other paths through the code generator.
  const std::vector<std::string> processors = target->OtherRunnableProcessors();
  if (!processors.empty() && random.OneIn(4)) options.processor = random.Choose(processors);
  return options;
}

// What holds after the passes. A pass is not to blame for what it does with a module that it was
// never meant to get, so that is an error.
absl::StatusOr<Invariants> InvariantsAfter(absl::Span<const Pass> passes, const Module& module) {
  if (passes.empty() || passes[0].contract.establishes.Has(Invariant::kEffectsSequenced))
    return FollowContracts(passes);
  Invariants given;
  Module sequenced = module.Clone();
  const bool needed_sequencing = SequenceEffects(sequenced);
  if (!needed_sequencing) given = {Invariant::kEffectsSequenced};
  // A pass that is tried alone may get its layouts from the module.
  if (passes.size() == 1 && VerifyLayouts(module).ok())
    given = given | Invariants{Invariant::kLaidOut};
  return FollowContracts(passes, given);
}

// Has each step of the pipeline call `announce` with its name before it runs.
void AnnounceSteps(Pipeline& pipeline, const std::function<void(absl::string_view)>& announce) {
  for (Pass& pass : pipeline.passes) {
    pass.run = [announce, name = pass.name, run = pass.run](Module& module) {
      announce(name);
      return run(module);
    };
  }
  if (!pipeline.assign_buffers) return;
  pipeline.assign_buffers = [announce, run = pipeline.assign_buffers](const Module& module) {
    announce(kBufferAssignmentStep);
    return run(module);
  };
}

absl::StatusOr<TrialResult> CheckSteps(const Trial& trial, const Trace& trace,
                                       const TrialOptions& options) {
  // Less effort than `hlov check` makes, since more modules find more than longer checks do.
  const CheckReport report = CheckTrace(trace, {.runs = 8,
                                                .seed = trial.seed,
                                                .max_steps = kMaxTrialSteps,
                                                .first_input = trial.inputs,
                                                .runs_when_proved = 1,
                                                .solver_budget = 40'000});
  options.checked(trace, report);
  TrialResult result{.verdicts = CountVerdicts(report)};
  const CheckedStep* step = report.culprit();
  if (step == nullptr) return result;
  const Judgement& judgement = step->judgement;
  if (judgement.contradicts_proof) {
    result.failure = {.culprit = culprits::kProver,
                      .property = step->property,
                      .seen = absl::StrCat(step->pass, " was proved, but ", judgement.reason)};
    return result;
  }
  // A module that is wrong as given says nothing about the compiler.
  if (step->pass == "input") return Invalid(judgement.reason);
  result.failure = {.culprit = step->pass, .property = step->property, .seen = judgement.reason};
  return result;
}

// After a pass that may round, the interpreter's results on the input are no longer the ones to
// expect. A split sum is the exception, since its bounds are those of a sum in any order.
bool CanJudgeNativeCode(const Trace& trace) {
  const auto may_round = [](const Trace::Step& step) {
    return step.may_round && step.pass != kReduceSplitter;
  };
  return trace.plan && absl::c_none_of(trace.steps, may_round);
}

}  // namespace

std::string BackendCulprit(const Trial& trial) {
  if (IsXla(trial.target)) return "xla-backend";
  return absl::StrCat(MakeTarget(trial.options)->name(), "-backend");
}

std::string OverwrittenArgumentText(size_t argument) {
  return absl::StrCat("argument ", argument, " was overwritten, though it is not donated");
}

absl::StatusOr<FuzzTarget> FuzzTargetNamed(absl::string_view name) {
  const auto* found = absl::c_find(kFuzzTargetNames, name);
  if (found == std::end(kFuzzTargetNames)) {
    return Invalid("'", name, "' is not a target; the targets are ",
                   absl::StrJoin(kFuzzTargetNames, ", "));
  }
  return static_cast<FuzzTarget>(found - std::begin(kFuzzTargetNames));
}

absl::StatusOr<Trial> DrawTrial(const Module& module, Random& random, Backend backend) {
  Trial trial{.module = ModuleText(module)};
  trial.passes = DrawPasses(random, {.backend = backend});
  trial.seed = random.Bits();
  trial.options = DrawCodeOptions(module, random, backend);
  const ValueRange range = random.OneIn(4) ? ValueRange::kWithExtremes : ValueRange::kModerate;
  HLOV_ASSIGN_OR_RETURN(trial.inputs, RandomArguments(module, trial.seed, range));
  return trial;
}

Trial GenerateTrial(uint64_t seed, Backend backend) {
  Random random(seed);
  const Module module = GenerateModule(random);
  return *DrawTrial(module, random, backend);
}

absl::StatusOr<TrialResult> RunTrial(const Trial& trial, const TrialOptions& options) {
  options.entering(culprits::kChecker);
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(trial.module, /*file=*/""));
  if (IsXla(trial.target)) return RunXlaTrial(trial, module, options);
  HLOV_ASSIGN_OR_RETURN(Pipeline pipeline,
                        PipelineOf(trial.passes, {trial.options}, options.own_passes));
  HLOV_ASSIGN_OR_RETURN(const Invariants promised, InvariantsAfter(pipeline.passes, module));
  const absl::StatusOr<Observation> expected = Observe(module, trial.inputs, kMaxTrialSteps);
  if (absl::IsResourceExhausted(expected.status()))
    return TrialResult{.skipped = "the interpreter's limits"};
  HLOV_RETURN_IF_ERROR(expected.status());

  if (promised.HasAll(kReadyForBuffers)) pipeline.assign_buffers = AssignBuffers;
  options.edit_pipeline(pipeline);
  std::string last_step;
  AnnounceSteps(pipeline, [&](absl::string_view name) {
    last_step = std::string(name);
    options.entering(name);
  });
  DecisionCounts decisions;
  const DecisionLog log(decisions);
  const absl::StatusOr<Trace> trace = RunTraced(pipeline, std::move(module));
  if (!trace.ok()) {
    // The machine could not start the command, which is no fault of the pass.
    if (absl::IsFailedPrecondition(trace.status()) && last_step == kCommandPassName)
      return trace.status();
    return TrialResult{.failure = Failure{.culprit = last_step,
                                          .property = properties::kError,
                                          .seen = std::string(trace.status().message())}};
  }

  options.entering(culprits::kChecker);
  if (trial.target == FuzzTarget::kProver) return ProbeProver(*trace, trial.seed, options);
  HLOV_ASSIGN_OR_RETURN(TrialResult checked, CheckSteps(trial, *trace, options));
  checked.decisions = decisions;
  if (checked.failure || !options.run_native_code || !CanJudgeNativeCode(*trace)) return checked;

  options.entering(BackendCulprit(trial));
  TrialResult result = CheckNativeCode(trial, *trace, *expected);
  result.verdicts = std::move(checked.verdicts);
  result.decisions = std::move(checked.decisions);
  return result;
}

}  // namespace hlov
