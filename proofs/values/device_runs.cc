#include "hlov/proofs/values/device_runs.h"

#include "hlov/core/ir/devices.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/replay.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/result_runs.h"
#include "hlov/proofs/values/views.h"

namespace hlov {
namespace {

// The partitioner leaves collectives that nothing uses. They need not run, so they cause no
// deadlock.
Module WithoutUnusedCollectives(const Module& original) {
  Module module = original.Clone();
  const Effects effects(module);
  for (Computation* computation : module.PostOrder()) {
    std::vector<bool> is_used(computation->size());
    is_used[computation->root()->index] = true;
    for (int i = computation->size() - 1; i >= 0; --i) {
      const Instruction& op = *computation->instructions()[i];
      const bool must_run = effects.In(op) && !IsCollective(op.opcode);
      if (must_run || op.Is(Opcode::kParameter) || Family(op.opcode) == OpFamily::kControl)
        is_used[i] = true;
      if (!is_used[i]) continue;
      for (const Instruction* operand : op.operands) is_used[operand->index] = true;
      for (const Instruction* earlier : op.control_predecessors) is_used[earlier->index] = true;
    }
    computation->RemoveIf([&](const Instruction& op) { return !is_used[op.index]; });
  }
  // Without its collectives, a partitioned module might pass for a global one.
  return IsGlobal(module) == IsGlobal(original) ? std::move(module) : original.Clone();
}

}  // namespace

Judgement TestOnDeviceThreads(const Module& original, const Module& result,
                              const CheckOptions& options, absl::string_view why_no_proof) {
  const Module before = WithoutUnusedCollectives(original);
  const Module after = WithoutUnusedCollectives(result);
  const bool is_partitioning = IsPartitioning(before, after);
  Samples samples(before, options);
  std::optional<std::string> perhaps_rounding;
  RunSeries series;
  series.Run(options.runs, [&](int run) -> absl::StatusOr<RunOutcome> {
    HLOV_ASSIGN_OR_RETURN(Leaves input, samples.Input(run));
    if (RunCount(before) > 1) input = WithEqualReplicas(before, std::move(input));
    HLOV_ASSIGN_OR_RETURN(Observation expected, Observe(before, input, options.max_steps));
    if (expected.unspecified) return RunOutcome::Inconclusive();
    Leaves rows = input;
    if (is_partitioning) {
      HLOV_ASSIGN_OR_RETURN(rows, ShardArguments(before, input));
      HLOV_ASSIGN_OR_RETURN(expected.results, ShardResults(before, expected.results));
    }
    const absl::StatusOr<Observation> actual = Observe(after, rows, options.max_steps);
    const bool is_deadlock = absl::IsAborted(actual.status());
    if (!actual.ok() && !is_deadlock) return actual.status();
    const std::optional<std::string> difference =
        is_deadlock ? std::string(actual.status().message()) : FindDifference(expected, *actual);
    if (!difference) return RunOutcome::Agreed();
    if (!is_deadlock && options.may_round && CanRound(before)) {
      perhaps_rounding = difference;
      return RunOutcome::Inconclusive();
    }
    const Arguments witness(input);
    return RunOutcome::Showed(
        {.description = *difference + InputsText(witness), .witness = witness});
  });
  if (series.refutation()) return Refuted(*series.refutation());
  if (perhaps_rounding)
    return Unknown(
        absl::StrCat(why_no_proof, "; rounding may or may not be why ", *perhaps_rounding));
  absl::Status obstacle = series.obstacle();
  if (obstacle.ok() && options.runs > 0) obstacle = Invalid("HLO left the result of each one open");
  return WithoutProof(series.agreed(), why_no_proof, obstacle);
}

}  // namespace hlov
