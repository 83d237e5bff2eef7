#include "hlov/proofs/values/equivalence.h"

#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/proofs/check/drift.h"
#include "hlov/proofs/values/device_steps.h"
#include "hlov/proofs/values/header.h"
#include "hlov/proofs/values/regions/refutation.h"
#include "hlov/proofs/values/regions/region_text.h"
#include "hlov/proofs/values/result_runs.h"
#include "hlov/proofs/values/views.h"
#include "hlov/proofs/values/whole_runs.h"

namespace hlov {
namespace {

// Up to this many instructions in both modules, sweeping and whole runs cost less than a second.
constexpr int64_t kMaxSmallInstructions = 600;
// Where the regions hold, a whole run is only a second opinion, and its limits are divided by this.
constexpr int64_t kSecondOpinionDivisor = 8;
// Sweeping a large module asks thousands of questions, so the budget of each is divided by this.
constexpr unsigned kLargeSweepDivisor = 20;
// A lazy run stops looking at further elements once it has used this share of the limit.
constexpr int64_t kLazyRunsPerLimit = 32;

class StepChecker {
 public:
  StepChecker(const Module& before, const Module& after, const CheckOptions& options,
              const StepContext& context)
      : before_(before),
        after_(after),
        options_(options),
        context_(context),
        is_small_(before.instruction_count() + after.instruction_count() <= kMaxSmallInstructions) {
  }

  Judgement Run() {
    Prove();
    if (attempt_.status.is_proved()) return DoubleCheckProof();
    if (is_small_ || !regions_hold()) {
      if (const std::optional<Refutation> refutation = RunWholeModules())
        return RefutedWithRegion(*refutation);
    }
    // These are slow to fail, so they wait until runs have shown no fault.
    if (is_small_ && !holds_of_reals_) {
      if (HoldsOnDemand(FloatModel::kBits)) return Proved();
      holds_of_reals_ = options_.may_round && HoldsOnDemand(FloatModel::kReals);
    }
    if (holds_of_reals_) return {.verdict = Verdict::kProvedReal};
    return JudgeWithoutRefutation();
  }

 private:
  // True if each region was proved or passed its tests.
  bool regions_hold() const { return regions_.verdict <= Verdict::kTested; }

  void Prove() {
    attempt_ = ProveByHashConsing(before_, after_, options_);
    if (attempt_.status.is_proved()) return;
    // Sweeping is slow to fail, as it does once a step has rounded.
    const bool sweeps_first = is_small_ && !options_.may_round;
    if (sweeps_first && Sweep(options_)) return;

    regions_ = context_.regions.Check(before_, after_, options_);
    if (regions_.verdict == Verdict::kProved) attempt_ = {.status = ProofStatus::Success()};
    holds_of_reals_ = regions_.verdict == Verdict::kProvedReal;
    if (regions_.verdict <= Verdict::kProvedReal) return;

    if (is_small_) {
      if (!sweeps_first) Sweep(options_);
    } else if (!options_.may_round && regions_.suspects.empty()) {
      CheckOptions quick = options_;
      quick.solver_budget /= kLargeSweepDivisor;
      Sweep(quick);
    }
  }

  bool Sweep(const CheckOptions& options) {
    attempt_ = ProveBySweeping(before_, after_, options, NanEquality::kAllAlike);
    return attempt_.status.is_proved();
  }

  bool HoldsOnDemand(FloatModel floats) const {
    return ProveOnDemand(before_, after_, options_, NanEquality::kAllAlike, floats)
        .status.is_proved();
  }

  Judgement DoubleCheckProof() {
    const RunSeries runs = CompareWholeRuns(before_, after_, attempt_, options_, context_.samples);
    if (!runs.refutation()) return Proved();
    Judgement judgement = Refuted(*runs.refutation());
    judgement.contradicts_proof = true;
    return judgement;
  }

  std::optional<Refutation> RunWholeModules() {
    if (!options_.may_round) {
      exact_runs_ = CompareWholeRuns(before_, after_, attempt_, options_, context_.samples);
      if (exact_runs_.refutation()) return exact_runs_.refutation();
    }
    lazy_runs_ = TestLazily(before_, after_, PlanLazyRuns(), options_);
    if (!lazy_runs_.difference) return std::nullopt;
    // A suspect region says better where the fault is.
    const std::string place =
        regions_.suspects.empty() ? FirstNewInstructionText(before_, after_) : "";
    const Arguments& witness = *lazy_runs_.witness;
    return Refutation{
        .description = absl::StrCat(lazy_runs_.difference->text, place, InputsText(witness)),
        .witness = witness};
  }

  TestPlan PlanLazyRuns() const {
    TestPlan plan{.hints = attempt_.hints,
                  .max_steps = options_.max_steps,
                  .steps_per_run = options_.max_steps / kLazyRunsPerLimit};
    if (regions_hold()) {
      plan.max_steps /= kSecondOpinionDivisor;
      plan.steps_per_run /= kSecondOpinionDivisor;
    }
    if (!is_small_ || regions_hold()) plan.max_overruns = 1;
    if (options_.first_input) plan.arguments.emplace_back(*options_.first_input);
    for (const Suspect& suspect : regions_.suspects) {
      plan.arguments.push_back(WithWitnessOf(suspect, AnyArguments(before_, options_.seed)));
      plan.indices.push_back(suspect.witness_index);
    }
    return plan;
  }

  Judgement RefutedWithRegion(const Refutation& refutation) const {
    if (regions_.suspects.empty()) return Refuted(refutation);
    const Suspect& suspect = regions_.suspects[0];
    return Refuted(
        {.description = absl::StrCat(refutation.description, "\nthe region that differs is at ",
                                     DescribeRegion(suspect), RegionText(*suspect.region.modules)),
         .witness = refutation.witness,
         .region = suspect.region.modules});
  }

  // There is no proof, and no run of the whole modules has shown a fault.
  Judgement JudgeWithoutRefutation() const {
    const bool whole_runs_agreed = exact_runs_.agreed() > 0 || lazy_runs_.passed();
    // Where effects were not paired, a region may differ only because of that.
    if (!regions_.suspects.empty() && (regions_.is_matched || !whole_runs_agreed))
      return JudgeSuspects();
    if (lazy_runs_.may_not_end) return UnknownWithRegion(lazy_runs_.blind_spot.message());
    if (regions_.may_not_end && !lazy_runs_.passed()) return UnknownWithRegion(regions_.reason);

    if (whole_runs_agreed) {
      const std::string of_regions = regions_hold() ? "; " + regions_.reason : "";
      return WithoutProof(exact_runs_.agreed() + lazy_runs_.runs,
                          attempt_.status.reason() + of_regions, absl::OkStatus());
    }
    if (regions_hold()) return {.verdict = Verdict::kTested, .reason = regions_.reason};
    return UnknownWithRegion(
        absl::StrCat("no proof: ", regions_.reason, "; no run: ", lazy_runs_.blind_spot.message()));
  }

  absl::StatusOr<Refutation> SearchForWitness() const {
    if (options_.runs == 0) return absl::CancelledError("no run was asked for");
    if (!context_.needs_witness())
      return absl::CancelledError("an earlier step is already refuted");
    return RefuteByRunning(before_, after_, regions_.suspects, options_);
  }

  Judgement JudgeSuspects() const {
    const absl::StatusOr<Refutation> refutation = SearchForWitness();
    if (refutation.ok()) return Refuted(*refutation);
    const Suspect& suspect = regions_.suspects[0];
    return {.verdict = Verdict::kUnknown,
            .reason = absl::StrCat(
                "the region at ", DescribeRegion(suspect), " differs on inputs of its own, where ",
                suspect.difference.text, "; no arguments of the module were found that show it: ",
                refutation.status().message(), RegionText(*suspect.region.modules)),
            .region = suspect.region.modules};
  }

  Judgement UnknownWithRegion(absl::string_view reason) const {
    if (!regions_.weakest) return Unknown(std::string(reason));
    const std::shared_ptr<const RegionPair>& region = regions_.weakest->region.modules;
    return {.verdict = Verdict::kUnknown,
            .reason = absl::StrCat(reason, RegionText(*region)),
            .region = region};
  }

  const Module& before_;
  const Module& after_;
  const CheckOptions& options_;
  const StepContext& context_;
  const bool is_small_;
  ProofAttempt attempt_;
  RegionReport regions_;
  bool holds_of_reals_ = false;
  RunSeries exact_runs_;
  TestResults lazy_runs_;
};

int64_t CountPadToStatic(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : module.PostOrder()) {
    count += absl::c_count_if(computation->instructions(), [](const Instruction* op) {
      return op->Is(Opcode::kCustomCall) && CustomCallTarget(*op) == "PadToStatic";
    });
  }
  return count;
}

std::string SignatureText(const Module& module) {
  const EntryLayout layout = module.entry_layout();
  return absl::StrCat(Shape::Tuple(layout.parameters).ToStringWithoutLayouts(), " -> ",
                      layout.result.ToStringWithoutLayouts());
}

}  // namespace

absl::Status CheckSameSignature(const Module& before, const Module& after) {
  if (SignatureText(before) == SignatureText(after)) return absl::OkStatus();
  return Invalid("the modules have different signatures: ", SignatureText(before), " and ",
                 SignatureText(after));
}

Judgement CheckPlainModules(const Module& before, const Module& after, const CheckOptions& options,
                            const StepContext& context) {
  if (!HasDynamicSizes(before) && !HasDynamicSizes(after))
    return StepChecker(before, after, options, context).Run();
  // Formulas and lazy arrays have static sizes.
  const ProofAttempt attempt = ProveByHashConsing(before, after, options);
  if (attempt.status.is_proved()) return Proved();
  return TestResultsOfRuns(before, after, options, "the sizes are dynamic");
}

Judgement CheckEquivalence(const Module& before, const Module& after, const CheckOptions& options,
                           const StepContext& context) {
  Judgement judgement = IsPlainForOneDevice(before) && IsPlainForOneDevice(after)
                            ? CheckPlainModules(before, after, options, context)
                            : CheckThroughViews(before, after, options, context);
  if (judgement.verdict >= Verdict::kUnknown) return judgement;
  // Its definition fills the padding with one value, which a proof may have relied on.
  if (judgement.verdict <= Verdict::kProvedReal &&
      CountPadToStatic(after) > CountPadToStatic(before))
    return Unknown("the step adds a PadToStatic, whose padding may be anything");
  // Neither a proof nor a run sees this.
  if (const std::optional<std::string> change = FindHeaderChange(before, after))
    return Unknown(*change);
  return judgement;
}

absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options) {
  if (!IsPartitioning(before, after)) HLOV_RETURN_IF_ERROR(CheckSameSignature(before, after));
  Samples samples(before, options);
  Workers workers(options.jobs);
  RegionChecker regions(workers);
  Judgement judgement =
      CheckEquivalence(before, after, options, {.samples = samples, .regions = regions});
  const bool is_settled =
      judgement.verdict == Verdict::kProved || judgement.verdict == Verdict::kRefuted;
  if (is_settled || !options.first_input) return judgement;

  // Regions are tested on inputs of their own, so the caller's have yet to reach them.
  const Obligation step{.kind = Obligation::Kind::kEquivalence,
                        .before = &before,
                        .after = &after,
                        .may_round = options.may_round};
  const DriftReport drift = FindDrift({&step}, options, regions, workers);
  if (drift.refuted) return Refuted(drift.refuted->refutation);
  return judgement;
}

}  // namespace hlov
