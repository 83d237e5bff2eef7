#include "hlov/fuzz/trial.h"

#include "hlov/core/cpu/backend.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generator.h"
#include "hlov/oracles/inputs.h"
#include "hlov/oracles/observation.h"
#include "hlov/proofs/check.h"

namespace hlov {
namespace {

constexpr int64_t kMaxSteps = 2'000'000;
constexpr const char* kBackend = "cpu-backend";

bool HasFloats(const Module& module) {
  return absl::c_any_of(module.PostOrder(), [](const Computation* computation) {
    return absl::c_any_of(computation->instructions(), [](const Instruction* op) { return !op->shape.is_tuple() && IsInexact(op->shape.type()); });
  });
}

// Narrower processors take other paths through the code generator.
std::string AnyProcessor([[maybe_unused]] Random& random) {
#ifdef __x86_64__
  if (random.OneIn(4)) return random.OneIn(2) && __builtin_cpu_supports("avx2") ? "x86-64-v3" : "x86-64";
#endif
  return "";
}

std::optional<Failure> RunNativeCode(const Trial& trial, const Trace& trace, const Observation& expected, std::string& skipped) {
  const auto error = [](const absl::Status& status) { return Failure{kBackend, "error", std::string(status.message())}; };
  const absl::StatusOr<Executable> executable = cpu::BuildExecutable(trace.output(), *trace.plan, trial.options);
  if (!executable.ok()) return error(executable.status());
  absl::StatusOr<Workspace> workspace = executable->NewWorkspace();
  if (!workspace.ok()) return error(workspace.status());
  RecordingHost host;
  absl::Status status = workspace->SetArguments(trial.inputs);
  if (status.ok()) status = executable->Execute(*workspace, {.host = &host});
  if (!status.ok()) return error(status);

  const Leaves afterwards = workspace->Arguments();
  for (size_t i = 0; i < afterwards.size(); ++i) {
    const int allocation = executable->layout().arguments[i].allocation;
    if (allocation >= 0 && !trace.plan->allocations[allocation].live_out && afterwards[i] != trial.inputs[i]) {
      return Failure{kBackend, "result", absl::StrCat("argument ", i, " was overwritten, though it is not donated")};
    }
  }
  const std::optional<std::string> difference = FindDifference(expected, {workspace->Results(), host.events()});
  if (difference && expected.unspecified.empty()) return Failure{kBackend, "result", *difference};
  if (difference) skipped = "the result is unspecified";
  return std::nullopt;
}

}  // namespace

Trial GenerateTrial(uint64_t seed) {
  const Module module = GenerateModule(seed);
  Random random(~seed);
  Trial trial{ModuleText(module), *RandomArguments(module, seed, random.OneIn(3) ? ValueRange::kWithExtremes : ValueRange::kModerate), seed};
  // Without floats, the fast code has to be exact too.
  trial.options.strict_float = HasFloats(module);
  if (random.OneIn(4)) trial.options.min_parallel_work = 1;
  trial.options.processor = AnyProcessor(random);
  return trial;
}

absl::StatusOr<TrialResult> RunTrial(const Trial& trial, const TrialOptions& options) {
  options.entering("checker");
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(trial.module, ""));
  const absl::StatusOr<Observation> expected = Observe(module, trial.inputs, kMaxSteps);
  if (absl::IsResourceExhausted(expected.status())) return TrialResult{.skipped = "the interpreter's step limit"};
  HLOV_RETURN_IF_ERROR(expected.status());

  std::string stage;
  const auto announced = [&](absl::string_view name, auto run) {
    return [&, name = std::string(name), run](auto& argument) {
      options.entering(stage = name);
      return run(argument);
    };
  };
  Pipeline pipeline = options.pipeline({trial.options});
  for (Pass& pass : pipeline.passes) pass.run = announced(pass.name, pass.run);
  if (pipeline.assign_buffers) pipeline.assign_buffers = announced(kBufferAssignmentStep, pipeline.assign_buffers);
  const absl::StatusOr<Trace> trace = RunTraced(pipeline, std::move(module));
  if (!trace.ok()) return TrialResult{Failure{stage, "error", std::string(trace.status().message())}};

  options.entering("checker");
  const CheckReport report =
      CheckTrace(*trace, {.runs = 6, .seed = trial.seed, .max_steps = kMaxSteps, .first_input = trial.inputs, .runs_when_proved = 1, .solver_budget = 300'000});
  TrialResult result;
  for (const CheckedStep& step : report.steps) {
    if (step.changed) ++result.verdicts[absl::StrCat(step.pass, "/", step.property, "/", Name(step.judgement.verdict))];
  }
  if (const CheckedStep* culprit = report.culprit()) {
    const Judgement& judgement = culprit->judgement;
    // A module that is wrong as given says nothing about the compiler.
    if (culprit->pass == "input" && !judgement.contradicts_proof) return Invalid(judgement.reason);
    result.failure = judgement.contradicts_proof ? Failure{"prover", culprit->property, absl::StrCat(culprit->pass, " was proved, but ", judgement.reason)}
                                                 : Failure{culprit->pass, culprit->property, judgement.reason};
  } else if (options.run_native_code && trace->plan) {
    options.entering(kBackend);
    result.failure = RunNativeCode(trial, *trace, *expected, result.skipped);
  }
  return result;
}

}  // namespace hlov
