// Decides one step, with the cheapest means that settle it:
//
//   1. identical terms;
//   2. for small modules, a proof by sweeping;
//   3. the regions that changed, each proved or tested alone;
//   4. runs of the whole modules, in the interpreter if they fit and lazily if not;
//   5. for a region that differs, a search with the runner for arguments that show it.
#include "hlov/proofs/values/equivalence.h"

#include "hlov/proofs/check/drift.h"
#include "hlov/proofs/values/header.h"
#include "hlov/proofs/values/regions/refutation.h"
#include "hlov/proofs/values/shard_borders.h"
#include "hlov/proofs/values/whole_runs.h"

namespace hlov {
namespace {

// Up to this many instructions in both modules, sweeping and whole runs cost less than a second.
constexpr int64_t kSmallModules = 600;
// Where the regions hold, a whole run is only a second opinion, and gets this part of the limit.
constexpr int64_t kSecondOpinionPart = 8;
// Sweeping a large module asks thousands of questions, and each gets this part of the budget.
constexpr unsigned kLargeSweepPart = 20;
constexpr int64_t kRunsPerLimit = 32;

class StepChecker {
 public:
  StepChecker(const Module& before, const Module& after, const CheckOptions& options,
              const StepContext& context)
      : before_(before),
        after_(after),
        options_(options),
        context_(context),
        is_small_(before.instruction_count() + after.instruction_count() <= kSmallModules) {}

  Judgement Run() {
    Prove();
    if (!attempt_.failure) return DoubleCheck();
    const bool regions_hold = regions_.verdict == Verdict::kTested;
    if (is_small_ || !regions_hold) {
      if (std::optional<Judgement> refutation = RunWholeModules()) return *std::move(refutation);
    }
    const bool has_run_whole = exact_.agreed > 0 || whole_.passed();
    if (!regions_.suspects.empty() && (regions_.is_matched || !has_run_whole))
      return JudgeSuspects();
    if (whole_.may_not_end || (regions_.may_not_end && !whole_.passed()))
      return Unknown(whole_.may_not_end ? whole_.blind_spot.message() : regions_.reason);
    const int runs = exact_.agreed + whole_.runs;
    if (has_run_whole) {
      const std::string in_regions = regions_hold ? "; " + regions_.reason : "";
      return WithoutProof(runs, *attempt_.failure + in_regions, absl::OkStatus());
    }
    if (regions_hold) return {Verdict::kTested, regions_.reason};
    return Unknown(
        absl::StrCat("no proof: ", regions_.reason, "; no run: ", whole_.blind_spot.message()));
  }

 private:
  void Prove() {
    attempt_ = CompareTerms(before_, after_, options_);
    if (attempt_.failure && is_small_)
      attempt_ = CompareBySweeping(before_, after_, options_, Nans::kAlike);
    if (!attempt_.failure) return;
    regions_ = context_.regions.Check(before_, after_, options_);
    if (regions_.verdict == Verdict::kProved) {
      attempt_ = {};
    } else if (!is_small_ && !options_.may_round && regions_.suspects.empty()) {
      CheckOptions quick = options_;
      quick.solver_budget /= kLargeSweepPart;
      attempt_ = CompareBySweeping(before_, after_, quick, Nans::kAlike);
    }
  }

  Judgement DoubleCheck() {
    std::optional<Judgement> refutation =
        CompareWholeRuns(before_, after_, attempt_, options_, context_.samples).refutation;
    if (!refutation) return Proved();
    refutation->contradicts_proof = true;
    return *std::move(refutation);
  }

  TestPlan PlanForWholeModules() const {
    TestPlan plan{.hints = attempt_.hints,
                  .max_steps = options_.max_steps,
                  .steps_per_run = options_.max_steps / kRunsPerLimit};
    if (regions_.verdict == Verdict::kTested) {
      plan.max_steps /= kSecondOpinionPart;
      plan.steps_per_run /= kSecondOpinionPart;
    }
    if (!is_small_ || regions_.verdict == Verdict::kTested) plan.max_overruns = 1;
    if (options_.first_input) plan.arguments.emplace_back(*options_.first_input);
    for (const Suspect& suspect : regions_.suspects) {
      plan.arguments.push_back(WithWitnessOf(suspect, Arguments(before_, {}, options_.seed, {})));
      plan.indices.push_back(suspect.witness_index);
    }
    return plan;
  }

  std::optional<Judgement> RunWholeModules() {
    if (!options_.may_round) {
      exact_ = CompareWholeRuns(before_, after_, attempt_, options_, context_.samples);
      if (exact_.refutation) return WithRegion(*std::move(exact_.refutation));
    }
    whole_ = TestLazily(before_, after_, PlanForWholeModules(), options_);
    if (!whole_.difference) return std::nullopt;
    const std::string place = regions_.suspects.empty() ? FirstNewInstruction(before_, after_) : "";
    return WithRegion({Verdict::kRefuted,
                       absl::StrCat(whole_.difference->text, place, InputsText(*whole_.witness)),
                       whole_.witness});
  }

  Judgement WithRegion(Judgement refutation) const {
    if (regions_.suspects.empty()) return refutation;
    const Suspect& suspect = regions_.suspects[0];
    absl::StrAppend(&refutation.reason, "\nthe region that differs is at ", DescribeRegion(suspect),
                    RegionText(*suspect.region.modules));
    refutation.region = suspect.region.modules;
    return refutation;
  }

  Judgement JudgeSuspects() const {
    const absl::StatusOr<Judgement> refutation =
        options_.runs == 0         ? absl::CancelledError("no run was asked for")
        : context_.needs_witness() ? RefuteByRunning(before_, after_, regions_.suspects, options_)
                                   : absl::CancelledError("an earlier step is already refuted");
    if (refutation.ok()) return *refutation;
    const Suspect& suspect = regions_.suspects[0];
    return {.verdict = Verdict::kUnknown,
            .reason = absl::StrCat(
                "the region at ", DescribeRegion(suspect), " differs on inputs of its own, where ",
                suspect.difference.text, "; no arguments of the module were found that show it: ",
                refutation.status().message(), RegionText(*suspect.region.modules)),
            .region = suspect.region.modules};
  }

  Judgement Unknown(absl::string_view reason) const {
    Judgement judgement{Verdict::kUnknown, std::string(reason)};
    if (regions_.weakest) {
      judgement.region = regions_.weakest->region.modules;
      judgement.reason += RegionText(*judgement.region);
    }
    return judgement;
  }

  const Module& before_;
  const Module& after_;
  const CheckOptions& options_;
  const StepContext& context_;
  bool is_small_;
  ProofAttempt attempt_;
  RegionReport regions_;
  WholeRuns exact_;
  TestResults whole_;
};

}  // namespace

absl::Status CheckSameSignature(const Module& before, const Module& after) {
  const auto signature = [](const Module& module) {
    const EntryLayout layout = module.entry_layout();
    return absl::StrCat(Shape::Tuple(layout.parameters).ToStringWithoutLayouts(), " -> ",
                        layout.result.ToStringWithoutLayouts());
  };
  if (signature(before) == signature(after)) return absl::OkStatus();
  return Invalid("the modules have different signatures: ", signature(before), " and ",
                 signature(after));
}

Judgement CheckEquivalence(const Module& before, const Module& after, const CheckOptions& options,
                           const StepContext& context) {
  Judgement judgement = StepChecker(before, after, options, context).Run();
  std::optional<std::string> change = FindHeaderChange(before, after);
  if (!change) change = FindShardBorderChange(before, after);
  if (change && judgement.verdict < Verdict::kUnknown) return {Verdict::kUnknown, *change};
  return judgement;
}

absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options) {
  HLOV_RETURN_IF_ERROR(CheckSameSignature(before, after));
  Samples samples(before, options);
  Workers workers(options.jobs);
  RegionChecker regions(workers);
  Judgement judgement = CheckEquivalence(before, after, options, {samples, regions});
  if (!options.first_input || judgement.verdict == Verdict::kProved ||
      judgement.verdict == Verdict::kRefuted)
    return judgement;
  // Regions are tested on inputs of their own, so the caller's have yet to reach them.
  const Obligation step{.kind = Obligation::Kind::kEquivalence,
                        .before = &before,
                        .after = &after,
                        .may_round = options.may_round};
  DriftReport found = FindDrift({&step}, options, regions, workers);
  return found.refuted ? std::move(found.refutation) : judgement;
}

}  // namespace hlov
