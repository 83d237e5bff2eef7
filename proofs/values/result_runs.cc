#include "hlov/proofs/values/result_runs.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/noise.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/lazy/element.h"
#include "hlov/proofs/replay.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

// Those in which a deep model neither saturates nor turns to NaN.
constexpr InputDistribution kDistributionsForRunner[] = {
    {FloatDistribution::kWeights, IntegerDistribution::kIndices},
    {FloatDistribution::kWeights, IntegerDistribution::kSmall},
    {FloatDistribution::kPositiveWeights, IntegerDistribution::kIndices}};
// The runner holds the arguments of both modules, and moved copies of them.
constexpr int64_t kCopiesOfArguments = 16;

// For each result, whether some element has a value to hold another run to.
void NoteCovered(const NoisyResults& expected, std::vector<bool>& covered) {
  covered.resize(expected.results().size());
  for (int leaf = 0; leaf < std::ssize(covered); ++leaf) {
    const Literal& result = expected.results()[leaf];
    if (result.size() == 0) covered[leaf] = true;
    for (int64_t i = 0; i < result.size() && !covered[leaf]; ++i)
      covered[leaf] =
          ElementOf(result, i).is_finite() && std::isfinite(expected.ToleranceAt(leaf, i));
  }
}

class ResultComparison {
 public:
  ResultComparison(const Module& before, const Module& after, const CheckOptions& options)
      : before_(before), after_(after), options_(options) {
    notable_.AddFrom(before);
  }

  RunSeries Interpreted() {
    Samples samples(before_, options_);
    RunSeries series;
    series.Run(options_.runs, [&](int run) -> absl::StatusOr<RunOutcome> {
      // This fails for a module that does not fit.
      HLOV_ASSIGN_OR_RETURN(Leaves input, samples.Input(run));
      if (steps_ >= options_.max_steps) return RunOutcome::Inconclusive();
      // The samples' integers are small, and a size may be anything up to its bound.
      if (run % 2 == 1) input = Draw(DistributionOfRun(run / 2, options_.may_round), run);
      return Interpret(input);
    });
    return series;
  }

  absl::StatusOr<Judgement> Compiled(absl::string_view why_no_proof) {
    if (ArgumentShapes(before_).byte_size() > HostMemoryBytes() / kCopiesOfArguments)
      return OverLimit("the module's arguments are too large to run it here");
    HLOV_ASSIGN_OR_RETURN(const ProbedModule original,
                          ProbedModule::Create(before_, {}, options_.runner));
    HLOV_ASSIGN_OR_RETURN(const ProbedModule result,
                          ProbedModule::Create(after_, {}, options_.runner));
    std::vector<bool> covered;
    int runs = 0;
    for (const InputDistribution distribution : kDistributionsForRunner) {
      const Leaves input =
          runs == 0 && options_.first_input ? *options_.first_input : Draw(distribution, runs);
      HLOV_ASSIGN_OR_RETURN(Leaves wanted, original.Run(input));
      HLOV_ASSIGN_OR_RETURN(const Leaves actual, result.Run(input));
      HLOV_ASSIGN_OR_RETURN(
          const NoisyResults expected,
          NoisyResults::Measure(before_, original, options_.runner, input, std::move(wanted)));
      if (const auto difference = expected.Compare(actual, Strictness::kRounding)) {
        return Unknown(
            absl::StrCat("in compiled code, ", difference->text,
                         "; the modules are too large for the interpreter to confirm it"));
      }
      NoteCovered(expected, covered);
      ++runs;
    }
    if (absl::c_linear_search(covered, false))
      return Invalid("an output had no finite value that rounding leaves alone");
    return WithoutProof(runs, why_no_proof, absl::OkStatus());
  }

 private:
  Leaves Draw(InputDistribution distribution, int run) const {
    const uint64_t seed = SeedOfRun(options_, run);
    Leaves input = Arguments(before_, distribution, seed, notable_).Materialize();
    const Shape shapes = ArgumentShapes(before_);
    Random random(seed);
    for (int leaf = 0; leaf < shapes.leaf_count(); ++leaf)
      input[leaf] = Resized(input[leaf], WithRandomSizes(shapes.leaf(leaf), random).dimensions());
    return input;
  }

  absl::StatusOr<RunOutcome> Interpret(const Leaves& input) {
    HLOV_ASSIGN_OR_RETURN(const Observation expected, Observe(before_, input, options_.max_steps));
    steps_ += expected.steps;
    if (expected.unspecified) return RunOutcome::Inconclusive();
    HLOV_ASSIGN_OR_RETURN(const Observation actual, Observe(after_, input, options_.max_steps));
    std::optional<std::string> difference = FindDifference(expected, actual);
    if (difference && options_.may_round && CanRound(before_)) {
      HLOV_ASSIGN_OR_RETURN(difference, FindDifferenceBeyondNoise(input));
    }
    if (!difference) return RunOutcome::Agreed();
    if (actual.unspecified)
      absl::StrAppend(&*difference, "\nin the second module, ", *actual.unspecified);
    const Arguments witness(input);
    return RunOutcome::Showed(
        {.description = *difference + InputsText(witness), .witness = witness});
  }

  absl::StatusOr<std::optional<std::string>> FindDifferenceBeyondNoise(const Leaves& input) const {
    const Runner runner = InterpreterRunner(options_.max_steps);
    HLOV_ASSIGN_OR_RETURN(const ProbedModule original, ProbedModule::Create(before_, {}, runner));
    HLOV_ASSIGN_OR_RETURN(const ProbedModule result, ProbedModule::Create(after_, {}, runner));
    HLOV_ASSIGN_OR_RETURN(Leaves wanted, original.Run(input));
    HLOV_ASSIGN_OR_RETURN(const Leaves actual, result.Run(input));
    HLOV_ASSIGN_OR_RETURN(
        const NoisyResults expected,
        NoisyResults::Measure(before_, original, runner, input, std::move(wanted)));
    const std::optional<Difference> difference = expected.Compare(actual, Strictness::kRounding);
    return difference ? std::optional(difference->text) : std::nullopt;
  }

  const Module& before_;
  const Module& after_;
  const CheckOptions& options_;
  NotableValues notable_;
  int64_t steps_ = 0;
};

}  // namespace

bool CanRound(const Module& module) {
  return AnyInstruction(module, [](const Instruction& op) {
    return absl::c_any_of(op.shape.leaves(),
                          [](const Shape& leaf) { return IsInexact(leaf.type()); });
  });
}

Judgement TestResultsOfRuns(const Module& before, const Module& after, const CheckOptions& options,
                            absl::string_view why_no_proof) {
  ResultComparison comparison(before, after, options);
  const RunSeries series = comparison.Interpreted();
  if (series.refutation()) return Refuted(*series.refutation());
  absl::Status obstacle = series.obstacle();
  if (series.agreed() == 0 && absl::IsResourceExhausted(obstacle) && options.runner) {
    const absl::StatusOr<Judgement> judgement = comparison.Compiled(why_no_proof);
    if (judgement.ok()) return *judgement;
    obstacle = judgement.status();
  }
  if (obstacle.ok() && options.runs > 0) obstacle = Invalid("HLO left the result of each one open");
  return WithoutProof(series.agreed(), why_no_proof, obstacle);
}

}  // namespace hlov
