#include "hlov/proofs/values/regions/region_checker.h"

#include "hlov/core/ir/source_line.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/values/proof_attempt.h"
#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

// How often the regions that differ grow by their users.
constexpr int kMaxRegrowths = 3;
constexpr size_t kMaxSuspectsPerRound = 8;
// A model has hundreds of different regions, and nearly all faults show in the first elements.
constexpr int64_t kStepsPerRegionRun = 30'000;
// A region that has grown gets this part of the limit, since it is mostly grown in vain.
constexpr int64_t kGrownRegionPart = 16;
// A region is small, so a query that needs more than this part of the budget is hopeless.
constexpr unsigned kSolverBudgetPart = 10;

std::string Plural(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

// One symbolic run with one set of guesses.
class RegionChecker::Round {
 public:
  Round(RegionChecker& checker, const CheckOptions& options,
        const absl::flat_hash_set<std::string>& rejected, bool is_last)
      : checker_(checker),
        is_last_(is_last),
        options_(options),
        terms_(options, TermTable::Solving::kOnDemand),
        matcher_(terms_, rejected) {}

  RegionReport Run(const Module& before, const Module& after, Listing listing) {
    const std::string failure =
        SymbolicRun(terms_, {.unroll = 1, .solves_for_slots = false, .matcher = &matcher_})
            .Compare(before, after);
    cutter_.emplace(matcher_);
    absl::flat_hash_set<std::pair<const Term*, const Term*>> seen;
    for (const Guess& guess : matcher_.guesses()) {
      if (seen.emplace(guess.before, guess.after).second) outcomes_.push_back({&guess});
    }
    checker_.workers_.ForEach(std::ssize(outcomes_), [&](int64_t i) { Decide(outcomes_[i]); });
    return Summary(failure, listing);
  }

  // The names of the guesses whose regions differ, or could not be tested.
  std::vector<std::string> WrongGuesses() const {
    absl::flat_hash_set<std::pair<const Term*, const Term*>> wrong;
    for (const Outcome& outcome : outcomes_) {
      if (!outcome.widest.get().holds()) wrong.emplace(outcome.guess->before, outcome.guess->after);
    }
    std::vector<std::string> names;
    for (const Guess& guess : matcher_.guesses()) {
      if (!guess.name.empty() && wrong.contains({guess.before, guess.after}))
        names.push_back(guess.name);
    }
    return names;
  }

  // True if the value is in a region that does not hold, or just before it.
  bool HasDoubtAbove(Position position) const {
    constexpr int kMaxDistance = 4 * (kMaxRegrowths + 1);
    absl::flat_hash_set<const Instruction*> reached;
    std::vector<const Instruction*> layer;
    for (const Outcome& outcome : outcomes_) {
      if (!outcome.widest.get().holds())
        layer.push_back(Origin(outcome.guess->position).instruction);
    }
    for (int distance = 0; distance < kMaxDistance; ++distance) {
      for (const Instruction* op : std::exchange(layer, {})) {
        if (!reached.insert(op).second) continue;
        absl::c_copy(op->operands, std::back_inserter(layer));
        for (const Computation* callee : op->callees) layer.push_back(callee->root());
      }
    }
    return reached.contains(position.instruction);
  }

 private:
  struct Outcome {
    bool differs() const { return widest.get().tests.difference.has_value(); }

    const Guess* guess;
    // The findings without growth, and with the most that gave an answer.
    std::shared_future<Finding> narrowest;
    std::shared_future<Finding> widest;
    std::vector<int> widest_arguments;
    std::vector<const Instruction*> loops;
  };

  void Decide(Outcome& outcome) {
    TestPlan plan{
        .max_steps = options_.max_steps, .steps_per_run = kStepsPerRegionRun, .max_overruns = 2};
    // Most regions that differ end too early, and the last growth is slow to show that.
    const bool can_grow_by_users = !is_last_ && !outcome.guess->name.empty();
    for (int growth = 0; growth <= kMaxGrowth - (can_grow_by_users ? 1 : 0); ++growth) {
      const Region region = cutter_->Cut(*outcome.guess, growth, RegionNames::kCanonical);
      const std::shared_future<Finding> future = checker_.Judge(*region.modules, options_, plan);
      const Finding& finding = future.get();
      const bool holds = finding.holds();
      if (growth == 0) outcome.narrowest = future;
      if (growth == 0 || holds || finding.tests.difference) {
        outcome.widest = future;
        outcome.widest_arguments = region.arguments;
        outcome.loops = region.loops;
      }
      // More ops would not fit where these did not.
      const bool is_too_large = !finding.tests.difference && !finding.tests.may_not_end &&
                                absl::IsResourceExhausted(finding.tests.blind_spot);
      if (holds || is_too_large) return;
      plan.max_steps = options_.max_steps / kGrownRegionPart;
      // The grown region must also meet the style of arguments that showed the difference.
      if (finding.tests.difference)
        plan.least_draws = std::max(plan.least_draws, finding.tests.draws);
    }
  }

  LocatedRegion Locate(const Outcome& outcome) const {
    return {cutter_->Cut(*outcome.guess, /*growth=*/0, RegionNames::kOwn),
            Origin(outcome.guess->position)};
  }

  // A loop that stands for none of the original's is known to end only where a region has run it.
  const Instruction* LoopNeverRun() const {
    for (const Instruction* loop : matcher_.unmatched_loops()) {
      const auto runs_it = [&](const Outcome& each) {
        return absl::c_linear_search(each.loops, loop);
      };
      if (absl::c_none_of(outcomes_, runs_it)) return loop;
    }
    return nullptr;
  }

  RegionReport Summary(const std::string& failure, Listing listing) const {
    RegionReport report;
    const Outcome* untested = nullptr;
    const Outcome* first_tested = nullptr;
    int64_t tested = 0;
    int least_runs = std::numeric_limits<int>::max();
    for (const Outcome& outcome : outcomes_) {
      const Finding& finding = outcome.widest.get();
      if (finding.proved) continue;
      if (listing == Listing::kAllUnproved) report.unproved.push_back(Locate(outcome));
      report.may_not_end |= finding.tests.may_not_end;
      if (outcome.differs() && report.suspects.size() < kMaxSuspectsPerRound) {
        const TestResults& tests = finding.tests;
        const Difference& difference =
            outcome.narrowest.get().tests.difference.value_or(*tests.difference);
        report.suspects.push_back({Locate(outcome), difference, *tests.witness,
                                   outcome.widest_arguments, tests.difference->index});
      } else if (finding.tests.passed()) {
        ++tested;
        least_runs = std::min(least_runs, finding.tests.runs);
        if (!first_tested) first_tested = &outcome;
      } else if (!untested && !outcome.differs()) {
        untested = &outcome;
      }
    }

    if (!failure.empty()) {
      report.reason = failure;
      report.is_matched = false;
    } else if (!report.suspects.empty()) {
      report.reason = "a region differs";
    } else if (untested) {
      report.weakest = Locate(*untested);
      report.reason =
          absl::StrCat("the region of ", DescribeRegion(*report.weakest),
                       " could not be tested: ", untested->widest.get().tests.blind_spot.message());
    } else if (const Instruction* loop = LoopNeverRun()) {
      report.reason = absl::StrCat("no region runs ", Describe(*loop), ", which may not end");
    } else {
      Conclude(report, tested, least_runs, first_tested);
    }
    return report;
  }

  void Conclude(RegionReport& report, int64_t tested, int least_runs, const Outcome* first) const {
    std::vector<std::string> doubts;
    if (first) {
      report.weakest = Locate(*first);
      doubts.push_back(absl::StrCat(tested, " of ", Plural(std::ssize(outcomes_), "region"),
                                    " had no proof, and showed no fault in ",
                                    Plural(least_runs, "run"), " or more; the first is at ",
                                    DescribeRegion(*report.weakest)));
    } else if (!matcher_.unmatched_loops().empty()) {
      doubts.push_back(absl::StrCat("there is no proof that ",
                                    Describe(*matcher_.unmatched_loops()[0]), " ends"));
    }
    if (const Instruction* constant = matcher_.elided_constant()) {
      doubts.push_back(absl::StrCat("constants without values, such as ", constant->name,
                                    ", were taken to be equal by name and shape; dump with "
                                    "--xla_dump_large_constants"));
    }
    report.verdict = doubts.empty() ? Verdict::kProved : Verdict::kTested;
    report.reason = absl::StrJoin(doubts, "; ");
  }

  RegionChecker& checker_;
  bool is_last_;
  const CheckOptions& options_;
  TermTable terms_;
  Matcher matcher_;
  std::optional<RegionCutter> cutter_;
  std::vector<Outcome> outcomes_;
};

RegionChecker::Finding RegionChecker::Examine(const RegionPair& region, const CheckOptions& options,
                                              const TestPlan& plan) {
  Finding finding;
  finding.tests.blind_spot = Verify(region.before);
  finding.tests.blind_spot.Update(Verify(region.after));
  if (!finding.tests.blind_spot.ok()) return finding;
  // One short run shows most differences, which the solver is slow to find.
  CheckOptions quick = options;
  quick.runs = 1;
  quick.solver_budget /= kSolverBudgetPart;
  TestResults glance =
      TestLazily(region.before, region.after, {.max_steps = kStepsPerRegionRun}, quick);
  if (glance.difference) return {.tests = std::move(glance)};

  ProofAttempt attempt = CompareBySweeping(region.before, region.after, quick, Nans::kByBits);
  if (!attempt.failure) return {.proved = true};
  TestPlan with_hints = plan;
  with_hints.hints = std::move(attempt.hints);
  return {.tests = TestLazily(region.before, region.after, with_hints, options)};
}

std::shared_future<RegionChecker::Finding> RegionChecker::Judge(const RegionPair& region,
                                                                const CheckOptions& options,
                                                                const TestPlan& plan) {
  const std::string key = absl::StrCat(plan.max_steps, " ", plan.least_draws,
                                       options.may_round ? "rounds\n" : "exact\n",
                                       ModuleText(region.before), ModuleText(region.after));
  std::promise<Finding> promise;
  std::unique_lock lock(mutex_);
  const auto [entry, is_new] = known_.try_emplace(key, promise.get_future());
  std::shared_future<Finding> future = entry->second;
  lock.unlock();
  if (!is_new) return future;

  promise.set_value(Examine(region, options, plan));
  return future;
}

RegionReport RegionChecker::Check(const Module& before, const Module& after,
                                  const CheckOptions& options, Listing listing) {
  absl::flat_hash_set<std::string> rejected;
  std::optional<RegionReport> first;
  for (int regrowths = 0; regrowths <= kMaxRegrowths; ++regrowths) {
    Round round(*this, options, rejected, /*is_last=*/regrowths == kMaxRegrowths);
    RegionReport report = round.Run(before, after, listing);
    if (report.verdict != Verdict::kUnknown) return report;
    if (!first) {
      first = std::move(report);
    } else if (!report.suspects.empty()) {
      // Only what still differs is a suspect, but its smaller region says more.
      std::erase_if(first->suspects,
                    [&](const Suspect& each) { return !round.HasDoubtAbove(each.position); });
      absl::c_move(report.suspects, std::back_inserter(first->suspects));
    }
    const std::vector<std::string> wrong = round.WrongGuesses();
    if (wrong.empty() || !first->is_matched) break;
    rejected.insert(wrong.begin(), wrong.end());
  }
  return *std::move(first);
}

std::string SourceLineOf(const LocatedRegion& located) {
  std::string line = SourceLine(*located.position.instruction);
  for (const Module* side : {&located.region.modules->before, &located.region.modules->after}) {
    const std::vector<Instruction*>& ops = side->entry()->instructions();
    for (auto op = ops.rbegin(); op != ops.rend() && line.empty(); ++op) {
      if (!(*op)->Is(Opcode::kParameter)) line = SourceLine(**op);
    }
  }
  return line;
}

std::string DescribeRegion(const LocatedRegion& located) {
  const Instruction& op = *located.position.instruction;
  const std::string line = SourceLineOf(located);
  return absl::StrCat(op.name, " (", op.op_name(), line.empty() ? "" : " from ", line, ")");
}

}  // namespace hlov
