#include "hlov/proofs/values/regions/lazy_tests.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

// Enough for each distribution of floats to be drawn once.
constexpr int kLeastRuns = 9;
// All runs together are worth this many times the work of one.
constexpr int kRunsWorthOfSteps = 4;
// A few elements are far apart by chance, where a sum cancels.
constexpr int64_t kElementsPerVagueOne = 50;
// A small array is compared whole, and a larger one at this many elements.
constexpr int64_t kElementsPerArray = 256;
// A step that may round is not held to numbers beyond this, or nearer to zero than its inverse.
constexpr double kLargestModerate = 1e4;

bool IsExtreme(const LazyElement& element) {
  const double size = Magnitude(element.number);
  return size != 0 && (size > kLargestModerate || size < 1 / kLargestModerate);
}

class LazyTester {
 public:
  LazyTester(const Module& before, const Module& after, const TestPlan& plan,
             const CheckOptions& options)
      : before_(before),
        after_(after),
        plan_(plan),
        options_(options),
        is_output_covered_(before.entry()->root()->shape.leaf_count()) {
    notable_.AddFrom(before);
    notable_.AddFrom(after);
  }

  TestResults Run() {
    for (const Arguments& arguments : plan_.arguments) {
      if (is_over()) break;
      Compare(arguments, plan_.indices);
    }
    for (int run = 0; run < options_.runs; ++run) {
      if (is_over() || HasDrawnEnough(run)) break;
      ++results_.draws;
      Compare(Draw(run), plan_.indices);
    }
    // The newest first, since that is the nearest to the outputs.
    for (auto hint = plan_.hints.rbegin(); hint != plan_.hints.rend(); ++hint) {
      if (is_over()) break;
      Compare(ArgumentsFrom(*hint), {hint->index});
    }
    NoteBlindSpots();
    return std::move(results_);
  }

 private:
  bool is_over() const {
    return options_.runs <= 0 || results_.difference || results_.may_not_end ||
           overruns_ >= plan_.max_overruns;
  }

  bool HasDrawnEnough(int draws) const {
    if (draws < plan_.least_draws) return false;
    if (steps_ > plan_.max_steps) return true;
    // Each distribution says something new, so all but the costliest modules meet each once.
    return draws >= kLeastRuns && results_.runs > 0 &&
           steps_ > kRunsWorthOfSteps * plan_.steps_per_run;
  }

  Arguments Draw(int run) const {
    return {before_, DistributionOfRun(run, options_.may_round), SeedOfRun(options_, run),
            notable_};
  }

  Arguments ArgumentsFrom(const InputHint& hint) const {
    Arguments arguments = Draw(0);
    for (const auto& [argument, index, value] : hint.elements) {
      // The solver knows nothing of float arithmetic, and picks any bits.
      const LazyElement element = ElementOf(value, 0);
      if (options_.may_round && IsExtreme(element)) continue;
      arguments.SetElement(argument, index, element);
    }
    return arguments;
  }

  void Compare(const Arguments& arguments, const std::vector<IntList>& indices) {
    const LazyComparison run = CompareLazily(before_, after_, arguments,
                                             {.strictness = StrictnessOf(options_),
                                              .max_steps = plan_.max_steps,
                                              .enough_steps = plan_.steps_per_run,
                                              .max_elements = kElementsPerArray,
                                              .indices = indices,
                                              .seed = options_.seed + comparisons_});
    ++comparisons_;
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
    if (!run.obstacle.ok()) last_obstacle_ = run.obstacle;
    if (run.compared == 0 && absl::IsResourceExhausted(run.obstacle)) {
      ++overruns_;
    } else {
      steps_ += run.steps;
    }
    if (run.compared > 0) ++results_.runs;
    results_.elements += run.compared;
    vague_elements_ += run.vague;
    for (size_t output = 0; output < is_output_covered_.size(); ++output) {
      if (run.covered[output]) is_output_covered_[output] = true;
    }
  }

  void NoteBlindSpots() {
    if (vague_elements_ * kElementsPerVagueOne > results_.elements) {
      results_.blind_spot.Update(Invalid(
          vague_elements_, " elements are far apart, though within their bounds on rounding"));
    }
    if (results_.runs == 0) {
      results_.blind_spot.Update(last_obstacle_.ok() ? Invalid("none was asked for")
                                                     : last_obstacle_);
      return;
    }
    for (size_t output = 0; output < is_output_covered_.size(); ++output) {
      if (is_output_covered_[output]) continue;
      results_.blind_spot.Update(Invalid("no element of output ", output, " could be compared",
                                         last_obstacle_.ok() ? "" : ": ",
                                         last_obstacle_.message()));
      return;
    }
  }

  const Module& before_;
  const Module& after_;
  const TestPlan& plan_;
  const CheckOptions& options_;
  NotableValues notable_;
  std::vector<bool> is_output_covered_;
  absl::Status last_obstacle_;
  int comparisons_ = 0;
  // Runs that reached the limit before they had compared anything.
  int overruns_ = 0;
  int64_t steps_ = 0;
  // Those that are far apart, and excused only by a very wide bound.
  int64_t vague_elements_ = 0;
  TestResults results_;
};

}  // namespace

Strictness StrictnessOf(const CheckOptions& options) {
  return options.may_round ? Strictness::kRounding : Strictness::kBits;
}

TestResults TestLazily(const Module& before, const Module& after, const TestPlan& plan,
                       const CheckOptions& options) {
  return LazyTester(before, after, plan, options).Run();
}

}  // namespace hlov
