#include "hlov/proofs/values/device_steps.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/proofs/replay.h"
#include "hlov/proofs/values/device_runs.h"
#include "hlov/proofs/values/header.h"
#include "hlov/proofs/values/result_runs.h"
#include "hlov/proofs/values/views.h"

namespace hlov {
namespace {

// The partitioner keeps no name, so each output is one region that reaches back to the arguments.
// Past this many instructions in both views, such regions are too large to prove or to test lazily.
constexpr int64_t kMaxInstructionsWithoutNames = 1500;
// Beyond this, a witness stays a recipe for its arrays.
constexpr int64_t kMaxMaterializedBytes = int64_t{1} << 30;

// Samples are kept by module, so views need their own.
Judgement CheckViews(const Module& before, const Module& after, const CheckOptions& options,
                     const StepContext& context) {
  if (const absl::Status same = CheckSameSignature(before, after); !same.ok())
    return Unknown(std::string(same.message()));
  Samples samples(before, options);
  return CheckPlainModules(
      before, after, options,
      {.samples = samples, .regions = context.regions, .needs_witness = context.needs_witness});
}

// What differs here may only be an effect that has moved, so this never refutes.
Judgement CheckLocally(const Module& before, const Module& after, CheckOptions options,
                       const StepContext& context) {
  const Module local_before = LocalView(before.Clone());
  const Module local_after = LocalView(after.Clone());
  if (!HaveSameCollectives(local_before, local_after)) return Unknown("the collectives differ");
  options.first_input.reset();
  options.runs_when_proved = 0;
  Judgement judgement =
      CheckViews(local_before, local_after, options,
                 {.samples = context.samples, .regions = context.regions, .needs_witness = [] {
                    return false;
                  }});
  if (judgement.verdict != Verdict::kRefuted) return judgement;
  return Unknown("one device's part differs, where " + judgement.reason);
}

// The partitioner gives old names to other instructions, which would only mislead the matcher.
void ForgetNames(Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (Instruction* op : computation->instructions()) op->name += "_spmd";
  }
}

Judgement CheckPartitioning(UnrolledStep& step, const CheckOptions& options,
                            const StepContext& context) {
  if (const absl::Status same = CheckSameSignature(step.before, step.after); !same.ok())
    return Unknown(absl::StrCat("put together by their shardings, ", same.message()));
  ForgetNames(step.after);
  if (step.before.instruction_count() + step.after.instruction_count() <=
      kMaxInstructionsWithoutNames) {
    Judgement judgement = CheckViews(step.before, step.after, options, context);
    if (judgement.verdict != Verdict::kUnknown || judgement.region) return judgement;
  }
  return TestResultsOfRuns(step.before, step.after, options,
                           "the partitioned module has too little in common with the global one");
}

// Puts a refutation of the unrolled views in terms of the devices.
void ExplainDevices(const Module& before, int64_t devices, Judgement& judgement) {
  absl::StrAppend(&judgement.reason, "\nthere are ", devices, " devices, and output ", devices,
                  "i+d stands for output i on device d");
  if (RunCount(before) == 1 || !judgement.witness) return;
  if (judgement.witness->byte_size() > kMaxMaterializedBytes) return;
  const Leaves drawn = judgement.witness->Materialize();
  const Leaves rows = WithEqualReplicas(before, drawn);
  if (rows == drawn) return;
  judgement.witness = Arguments(rows);
  absl::StrAppend(&judgement.reason, "; devices that share a tile all take the first one's row");
}

}  // namespace

Judgement CheckThroughViews(const Module& original, const Module& result,
                            const CheckOptions& options, const StepContext& context) {
  if (const std::optional<std::string> read = FindReadInFlight(original)) return Unknown(*read);
  if (const std::optional<std::string> read = FindReadInFlight(result))
    return Refuted({.description = *read, .witness = AnyArguments(original, options.seed)});

  const Module before = PlainView(original);
  const Module after = PlainView(result);
  const auto has_devices = [](const Module& each) {
    return RunCount(each) > 1 || HasShardMap(each);
  };
  if (!has_devices(before) && !has_devices(after))
    return CheckViews(before, after, options, context);
  if (HeaderCounts(before) != HeaderCounts(after))
    return Unknown(FindHeaderChange(before, after).value());

  if (const std::optional<std::string> promise = FindNewPromise(before, after))
    return Unknown(*promise);

  const bool is_partitioning = IsPartitioning(before, after);
  Judgement local = is_partitioning ? Judgement() : CheckLocally(before, after, options, context);
  if (local.verdict <= Verdict::kProvedReal) return local;

  absl::StatusOr<UnrolledStep> step = UnrollStep(before, after);
  if (!step.ok()) {
    if (local.verdict == Verdict::kTested) return local;
    return TestOnDeviceThreads(
        before, after, options,
        absl::StrCat(step.status().message(), local.reason.empty() ? "" : "; ", local.reason));
  }
  Judgement judgement = is_partitioning ? CheckPartitioning(*step, options, context)
                                        : CheckViews(step->before, step->after, options, context);
  if (judgement.verdict == Verdict::kUnknown && local.verdict == Verdict::kTested) return local;
  if (judgement.verdict == Verdict::kRefuted && RunCount(after) > 1)
    ExplainDevices(before, RunCount(after), judgement);
  if (!step->doubt || judgement.verdict == Verdict::kUnknown) return judgement;
  const Verdict verdict =
      judgement.verdict == Verdict::kRefuted ? Verdict::kUnknown : Verdict::kTested;
  return {
      .verdict = verdict,
      .reason = absl::StrCat(*step->doubt, judgement.reason.empty() ? "" : "; ", judgement.reason)};
}

}  // namespace hlov
