#include "hlov/proofs/values/regions/region_checker.h"

#include <absl/strings/str_join.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/replay.h"
#include "hlov/proofs/values/proof_attempt.h"
#include "hlov/proofs/values/regions/region_text.h"
#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

// Each round after the first grows the regions that differ by their users.
constexpr int kMaxRounds = 4;
// Each suspect is probed in every run of the search for a witness.
constexpr size_t kMaxSuspectsPerRound = 8;
// A model has hundreds of different regions, and nearly all faults show in the first elements.
constexpr int64_t kStepsPerRegionRun = 30'000;
constexpr int kMaxOverrunsPerRegion = 2;
// A region mostly grows in vain, so one that has grown gets the step limit divided by this.
constexpr int64_t kGrownRegionDivisor = 16;
// So does one that is proved for real numbers.
constexpr int64_t kProvedRealDivisor = 16;
// A region is small, so a query that needs more than the budget divided by this is hopeless.
constexpr unsigned kSolverBudgetDivisor = 10;
// About how many instructions a region can have grown by, over all rounds.
constexpr int kMaxGrowthDistance = 4 * kMaxRounds;

using TermPair = std::pair<const Term*, const Term*>;

}  // namespace

// One symbolic run with one set of rejected guesses.
class RegionChecker::Round {
 public:
  Round(RegionChecker& checker, const CheckOptions& options,
        const absl::flat_hash_set<std::string>& rejected, bool is_last)
      : checker_(checker),
        is_last_(is_last),
        options_(options),
        terms_(options, SolverUse::kOnDemand),
        matcher_(terms_, rejected) {
    if (options.may_round) terms_.StopFoldingFloats();
  }

  RegionReport Run(const Module& before, const Module& after, Listing listing) {
    symbolic::SymbolicRun run(
        terms_, {.max_unrolled_trips = 1, .asks_solver_about_slots = false, .matcher = &matcher_});
    const ProofStatus given_guesses = run.ProveEquivalent(before, after);
    cutter_.emplace(matcher_);
    absl::flat_hash_set<TermPair> seen;
    for (const Guess& guess : matcher_.guesses()) {
      if (seen.emplace(guess.before, guess.after).second) checks_.push_back({.guess = &guess});
    }
    checker_.workers_.ForEach(std::ssize(checks_), [&](int64_t i) { GrowAndExamine(checks_[i]); });
    return Summarize(given_guesses, listing);
  }

  // The names of the guesses whose regions differ, or could not be tested.
  std::vector<std::string> FailedGuesses() const {
    absl::flat_hash_set<TermPair> failed;
    for (const GuessCheck& check : checks_) {
      if (!check.widest->holds()) failed.emplace(check.guess->before, check.guess->after);
    }
    std::vector<std::string> names;
    for (const Guess& guess : matcher_.guesses()) {
      if (guess.name && failed.contains({guess.before, guess.after})) names.push_back(*guess.name);
    }
    return names;
  }

  // True if the value is in a region that does not hold, or just before it.
  bool FeedsFailedRegion(Position position) const {
    std::vector<const Instruction*> layer;
    for (const GuessCheck& check : checks_) {
      if (!check.widest->holds()) layer.push_back(Origin(check.guess->position).instruction);
    }
    absl::flat_hash_set<const Instruction*> reached;
    for (int distance = 0; distance < kMaxGrowthDistance; ++distance) {
      std::vector<const Instruction*> next_layer;
      for (const Instruction* op : layer) {
        if (!reached.insert(op).second) continue;
        absl::c_copy(op->operands, std::back_inserter(next_layer));
        for (const Computation* callee : op->callees) next_layer.push_back(callee->root());
      }
      layer = std::move(next_layer);
    }
    return reached.contains(position.instruction);
  }

 private:
  struct GuessCheck {
    const Guess* guess;
    // The evidence without growth, and with the most growth that gave an answer.
    const Evidence* narrowest = nullptr;
    const Evidence* widest = nullptr;
    // Of the widest region.
    EntryArguments entry_arguments;
    Terms loops;
  };

  // The regions that have no proof and do not differ.
  struct Tally {
    const GuessCheck* first_untested = nullptr;
    const GuessCheck* first_tested = nullptr;
    int64_t tested = 0;
    int64_t proved_real = 0;
    int fewest_runs = std::numeric_limits<int>::max();
  };

  void GrowAndExamine(GuessCheck& check) {
    TestPlan plan{.max_steps = options_.max_steps,
                  .steps_per_run = kStepsPerRegionRun,
                  .max_overruns = kMaxOverrunsPerRegion};
    // Most regions that differ end too early, and the last growth is slow to show that.
    const bool can_grow_by_users = !is_last_ && check.guess->name.has_value();
    const int max_growth = can_grow_by_users ? kMaxGrowth - 1 : kMaxGrowth;
    for (int growth = 0; growth <= max_growth; ++growth) {
      const Region region = cutter_->Cut(*check.guess, growth, RegionNames::kCanonical);
      const Evidence& evidence = checker_.ExamineOnce(*region.modules, options_, plan);
      if (growth == 0) check.narrowest = &evidence;
      if (growth == 0 || evidence.holds() || evidence.differs()) {
        check.widest = &evidence;
        check.entry_arguments = region.entry_arguments;
        check.loops = region.loops;
      }
      if (evidence.holds()) return;
      // More ops would not fit in a test where these did not, but they may complete a proof.
      const bool is_too_large = !evidence.differs() && !evidence.tests.may_not_end &&
                                absl::IsResourceExhausted(evidence.tests.blind_spot);
      if (is_too_large && growth > 0) return;

      plan.max_steps = options_.max_steps / kGrownRegionDivisor;
      // The grown region must also meet the distribution of arguments that showed the difference.
      if (evidence.differs()) plan.least_draws = std::max(plan.least_draws, evidence.tests.draws);
    }
  }

  LocatedRegion Locate(const GuessCheck& check) const {
    return {.region = cutter_->Cut(*check.guess, /*growth=*/0, RegionNames::kOwn),
            .position = Origin(check.guess->position)};
  }

  // A message shows the narrowest region, and the widest has the witness that is nearest to the
  // module's own arguments.
  Suspect SuspectOf(const GuessCheck& check) const {
    const TestResults& widest = check.widest->tests;
    const Difference difference = check.narrowest->tests.difference.value_or(*widest.difference);
    return {Locate(check), difference, *widest.witness, check.entry_arguments,
            widest.difference->index};
  }

  // A loop that stands for none of the original's is known to end only where a region has it.
  const Instruction* FindUnmatchedLoopOutside(
      absl::FunctionRef<bool(const Evidence&)> is_enough) const {
    for (const Term* loop : matcher_.unmatched_loops()) {
      const auto covers_it = [&](const GuessCheck& check) {
        return is_enough(*check.widest) && absl::c_linear_search(check.loops, loop);
      };
      if (absl::c_none_of(checks_, covers_it)) return loop->op;
    }
    return nullptr;
  }

  RegionReport Summarize(const ProofStatus& given_guesses, Listing listing) const {
    RegionReport report{.is_matched = given_guesses.is_proved()};
    Tally tally;
    for (const GuessCheck& check : checks_) {
      const Evidence& evidence = *check.widest;
      if (evidence.is_proved) continue;
      if (listing == Listing::kAllUnproved) report.unproved.push_back(Locate(check));
      if (evidence.is_proved_real) {
        ++tally.proved_real;
        continue;
      }
      report.may_not_end |= evidence.tests.may_not_end;
      if (evidence.differs()) {
        if (report.suspects.size() < kMaxSuspectsPerRound)
          report.suspects.push_back(SuspectOf(check));
      } else if (evidence.tests.passed()) {
        ++tally.tested;
        tally.fewest_runs = std::min(tally.fewest_runs, evidence.tests.runs);
        if (!tally.first_tested) tally.first_tested = &check;
      } else if (!tally.first_untested) {
        tally.first_untested = &check;
      }
    }

    if (!given_guesses.is_proved()) {
      report.reason = given_guesses.reason();
    } else if (!report.suspects.empty()) {
      report.reason = "a region differs";
    } else if (tally.first_untested) {
      report.weakest = Locate(*tally.first_untested);
      report.reason = absl::StrCat(
          "the region of ", DescribeRegion(*report.weakest),
          " could not be tested: ", tally.first_untested->widest->tests.blind_spot.message());
    } else if (const Instruction* loop = FindUnmatchedLoopOutside(std::mem_fn(&Evidence::holds))) {
      report.reason = absl::StrCat("no region runs ", Describe(*loop), ", which may not end");
    } else {
      ConcludeThatAllHold(tally, report);
    }
    return report;
  }

  void ConcludeThatAllHold(const Tally& tally, RegionReport& report) const {
    const Instruction* elided_constant = matcher_.elided_constant();
    const Instruction* unproved_loop = FindUnmatchedLoopOutside(
        [](const Evidence& evidence) { return evidence.is_proved || evidence.is_proved_real; });
    if (tally.tested == 0 && !unproved_loop && !elided_constant) {
      report.verdict = tally.proved_real == 0 ? Verdict::kProved : Verdict::kProvedReal;
      return;
    }

    std::vector<std::string> doubts;
    if (tally.first_tested) {
      report.weakest = Locate(*tally.first_tested);
      doubts.push_back(absl::StrCat(tally.tested, " of ", CountOf(std::ssize(checks_), "region"),
                                    " had no proof, and showed no fault in ",
                                    CountOf(tally.fewest_runs, "run"), " or more; the first is at ",
                                    DescribeRegion(*report.weakest)));
    } else if (unproved_loop) {
      doubts.push_back(absl::StrCat("there is no proof that ", Describe(*unproved_loop), " ends"));
    }
    if (elided_constant) {
      doubts.push_back(absl::StrCat("constants without values, such as ", elided_constant->name,
                                    ", were taken to be equal by name and shape; dump with "
                                    "--xla_dump_large_constants"));
    }
    report.verdict = Verdict::kTested;
    report.reason = absl::StrJoin(doubts, "; ");
  }

  RegionChecker& checker_;
  const bool is_last_;
  const CheckOptions& options_;
  TermTable terms_;
  Matcher matcher_;
  std::optional<RegionCutter> cutter_;
  // One for each distinct pair of terms that was guessed equal.
  std::vector<GuessCheck> checks_;
};

RegionChecker::Evidence RegionChecker::Examine(const RegionPair& region,
                                               const CheckOptions& options, const TestPlan& plan) {
  absl::Status valid = Verify(region.before);
  valid.Update(Verify(region.after));
  if (!valid.ok()) return {.tests = {.blind_spot = valid}};

  // One short run shows most differences, which the solver is slow to find.
  CheckOptions quick = options;
  quick.runs = 1;
  quick.solver_budget /= kSolverBudgetDivisor;
  TestResults first_run =
      TestLazily(region.before, region.after, {.max_steps = kStepsPerRegionRun}, quick);
  if (first_run.difference) return {.tests = std::move(first_run)};

  // What follows the region may see the bits of a NaN.
  const auto on_demand = [&](FloatModel floats) {
    return ProveOnDemand(region.before, region.after, quick, NanEquality::kByBits, floats);
  };
  ProofAttempt attempt = on_demand(FloatModel::kBits);
  if (attempt.status.is_proved()) return {.is_proved = true};
  const bool holds_of_reals = options.may_round && on_demand(FloatModel::kReals).status.is_proved();
  if (!holds_of_reals &&
      ProveBySweeping(region.before, region.after, quick, NanEquality::kByBits).status.is_proved())
    return {.is_proved = true};

  // Real numbers have no NaN and do not overflow, so such a proof goes with tests. Those need not
  // search for a rare difference.
  TestPlan tests = plan;
  if (holds_of_reals) {
    tests.max_steps /= kProvedRealDivisor;
    tests.steps_per_run /= kProvedRealDivisor;
  }
  tests.hints = std::move(attempt.hints);
  Evidence evidence = {.tests = TestLazily(region.before, region.after, tests, options)};
  evidence.is_proved_real = holds_of_reals && !evidence.differs();
  return evidence;
}

const RegionChecker::Evidence& RegionChecker::ExamineOnce(const RegionPair& region,
                                                          const CheckOptions& options,
                                                          const TestPlan& plan) {
  const std::string key = absl::StrCat(plan.max_steps, " ", plan.least_draws,
                                       options.may_round ? "rounds\n" : "exact\n",
                                       ModuleText(region.before), ModuleText(region.after));
  std::promise<Evidence> promise;
  std::unique_lock lock(mutex_);
  const auto [entry, is_new] = examined_.try_emplace(key, promise.get_future());
  const std::shared_future<Evidence> future = entry->second;
  lock.unlock();
  if (is_new) promise.set_value(Examine(region, options, plan));
  // The copy of the future in `examined_` keeps the value alive.
  return future.get();
}

RegionReport RegionChecker::Check(const Module& before, const Module& after,
                                  const CheckOptions& options, Listing listing) {
  absl::flat_hash_set<std::string> rejected;
  // That of the first round, whose regions are the smallest, with the suspects kept up to date.
  RegionReport failure;
  for (int number = 0; number < kMaxRounds; ++number) {
    Round round(*this, options, rejected, /*is_last=*/number == kMaxRounds - 1);
    RegionReport report = round.Run(before, after, listing);
    if (report.verdict != Verdict::kUnknown) return report;
    if (number == 0) {
      failure = std::move(report);
    } else if (!report.suspects.empty()) {
      // Only what still differs is a suspect, but its smaller region says more.
      std::erase_if(failure.suspects,
                    [&](const Suspect& each) { return !round.FeedsFailedRegion(each.position); });
      absl::c_move(report.suspects, std::back_inserter(failure.suspects));
    }
    const std::vector<std::string> failed = round.FailedGuesses();
    if (failed.empty() || !failure.is_matched) break;
    rejected.insert(failed.begin(), failed.end());
  }
  return failure;
}

}  // namespace hlov
