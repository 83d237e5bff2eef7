#include "hlov/proofs/values/regions/lazy_tests.h"

#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

// Enough for each style of floats to be drawn once.
constexpr int kLeastRuns = 9;
// All runs together are worth this many times the work of one.
constexpr int kRunsWorthOfSteps = 4;
// A few elements are far apart by chance, where a sum cancels.
constexpr int64_t kElementsPerVagueOne = 50;
constexpr int64_t kElementsPerArray = 256;

class Tester {
 public:
  Tester(const Module& before, const Module& after, const TestPlan& plan,
         const CheckOptions& options)
      : before_(before),
        after_(after),
        plan_(plan),
        options_(options),
        covered_(before.entry()->root()->shape.leaf_count()) {
    notable_.AddFrom(before);
    notable_.AddFrom(after);
  }

  TestResults Run() {
    for (const Arguments& arguments : plan_.arguments) Compare(arguments, plan_.indices);
    // Each style says something new, so the costliest regions still get a few.
    for (int run = 0; run < options_.runs && going(); ++run) {
      const bool has_had_its_share =
          run >= kLeastRuns && steps_ > kRunsWorthOfSteps * plan_.steps_per_run;
      const bool is_costly = steps_ > plan_.max_steps;
      if (run >= plan_.least_draws && ((has_had_its_share && results_.runs > 0) || is_costly))
        break;
      ++results_.draws;
      Compare(Drawn(run), plan_.indices);
    }
    for (auto hint = plan_.hints.rbegin(); hint != plan_.hints.rend(); ++hint) ReplayModel(*hint);
    NoteBlindSpots();
    return std::move(results_);
  }

 private:
  bool going() const {
    return !results_.difference && !results_.may_not_end && overruns_ < plan_.max_overruns &&
           options_.runs > 0;
  }

  Arguments Drawn(int run) const {
    return {before_, DistributionOfRun(run, options_.may_round), options_.seed * 1'000'003 + run,
            notable_};
  }

  void ReplayModel(const InputHint& hint) {
    if (!going()) return;
    Arguments arguments = Drawn(0);
    for (const auto& [argument, index, value] : hint.elements) {
      // The solver knows nothing of float arithmetic, and picks numbers that no step is held to.
      constexpr double kLargestModerate = 1e4;
      const LazyElement element = ElementOf(value, 0);
      const double size = Magnitude(element.number);
      if (options_.may_round && (size > kLargestModerate || size < 1 / kLargestModerate) &&
          size != 0)
        continue;
      arguments.SetElement(argument, index, element);
    }
    Compare(arguments, {hint.index});
  }

  void Compare(const Arguments& arguments, const std::vector<IntList>& indices) {
    if (!going()) return;
    const LazyComparison run =
        CompareLazily(before_, after_, arguments,
                      {.strictness = options_.may_round ? Strictness::kRounding : Strictness::kBits,
                       .max_steps = plan_.max_steps,
                       .enough_steps = plan_.steps_per_run,
                       .max_elements = kElementsPerArray,
                       .indices = indices,
                       .seed = options_.seed + comparisons_++});
    if (run.difference) {
      results_.difference = run.difference;
      results_.witness = arguments;
    }
    if (run.endless_loop) {
      results_.may_not_end = true;
      results_.blind_spot = OverLimit(Describe(*run.endless_loop), " went on past the limit of ",
                                      plan_.max_steps, " steps, where the original ended");
    }
    results_.blind_spot.Update(run.blind_spot);
    if (!run.obstacle.ok()) obstacle_ = run.obstacle;
    if (run.compared == 0 && absl::IsResourceExhausted(run.obstacle)) {
      ++overruns_;
    } else {
      steps_ += run.steps;
    }
    results_.runs += run.compared > 0 ? 1 : 0;
    results_.elements += run.compared;
    vague_ += run.vague;
    absl::c_transform(covered_, run.covered, covered_.begin(), std::logical_or());
  }

  void NoteBlindSpots() {
    if (vague_ * kElementsPerVagueOne > results_.elements) {
      results_.blind_spot.Update(
          Invalid(vague_, " elements are far apart, though within their bounds on rounding"));
    }
    if (results_.runs == 0) {
      results_.blind_spot.Update(obstacle_.ok() ? Invalid("none was asked for") : obstacle_);
      return;
    }
    const auto unseen = absl::c_find(covered_, false);
    if (unseen == covered_.end()) return;
    results_.blind_spot.Update(Invalid("no element of output ", unseen - covered_.begin(),
                                       " could be compared", obstacle_.ok() ? "" : ": ",
                                       obstacle_.message()));
  }

  const Module& before_;
  const Module& after_;
  const TestPlan& plan_;
  const CheckOptions& options_;
  NotableValues notable_;
  std::vector<bool> covered_;
  absl::Status obstacle_;
  int comparisons_ = 0;
  int overruns_ = 0;
  int64_t steps_ = 0;
  int64_t vague_ = 0;
  TestResults results_;
};

}  // namespace

TestResults TestLazily(const Module& before, const Module& after, const TestPlan& plan,
                       const CheckOptions& options) {
  return Tester(before, after, plan, options).Run();
}

}  // namespace hlov
