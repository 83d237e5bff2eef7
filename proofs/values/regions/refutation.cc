#include "hlov/proofs/values/regions/refutation.h"

#include <bit>

#include "hlov/oracles/compare/noise.h"
#include "hlov/proofs/values/regions/region_text.h"

namespace hlov {
namespace {

// Real values may show a fault in few elements, so more are looked at than in a test.
constexpr int64_t kElementsPerReplay = 1 << 14;
constexpr int64_t kStepsPerReplay = 300'000;

// Those in which a deep model neither saturates nor turns to NaN come first.
constexpr InputDistribution kDistributions[] = {
    {FloatDistribution::kWeights, IntegerDistribution::kIndices},
    {FloatDistribution::kPositiveWeights, IntegerDistribution::kSmall},
    {FloatDistribution::kWeights, IntegerDistribution::kNotable},
    {FloatDistribution::kPositive, IntegerDistribution::kSmall},
    {FloatDistribution::kSigned, IntegerDistribution::kDistinct},
    {FloatDistribution::kManyScales, IntegerDistribution::kSmall},
    {FloatDistribution::kWeights, IntegerDistribution::kSmall},
    {FloatDistribution::kLarge, IntegerDistribution::kSmall}};

// The caller's, and then drawn ones, each also with the witness of a suspect put in.
std::vector<Arguments> ArgumentsToTry(const Module& before, const std::vector<Suspect>& suspects,
                                      const CheckOptions& options) {
  std::vector<Arguments> list;
  if (options.first_input) list.emplace_back(*options.first_input);
  NotableValues notable;
  notable.AddFrom(before);
  const auto is_set = [](const std::optional<int>& argument) { return argument.has_value(); };
  for (size_t i = 0; i < std::size(kDistributions); ++i) {
    const Arguments drawn(before, kDistributions[i], options.seed + list.size(), notable);
    const Suspect& suspect = suspects[i % suspects.size()];
    if (absl::c_any_of(suspect.witness_arguments, is_set))
      list.push_back(WithWitnessOf(suspect, drawn));
    list.push_back(drawn);
  }
  return list;
}

class WitnessSearch {
 public:
  WitnessSearch(const Module& before, const Module& after, const WatchedModule& original,
                const std::vector<Suspect>& suspects, const CheckOptions& options)
      : before_(before),
        after_(after),
        original_(original),
        suspects_(suspects),
        options_(options) {}

  absl::StatusOr<RunOutcome> Try(const Leaves& arguments) {
    HLOV_ASSIGN_OR_RETURN(WatchedModule::Run run,
                          original_.RunAndReplay(arguments, StrictnessOf(options_)));
    if (!run.difference) return RunOutcome::Agreed();

    if (!result_) {
      HLOV_ASSIGN_OR_RETURN(result_,
                            ProbedModule::Create(after_, /*probes=*/{}, RunnerOf(options_)));
    }
    HLOV_ASSIGN_OR_RETURN(const Leaves actual, result_->Run(arguments));
    HLOV_ASSIGN_OR_RETURN(const NoisyResults expected,
                          NoisyResults::Measure(before_, original_.module(), RunnerOf(options_),
                                                arguments, std::move(run.results)));
    const std::optional<Difference> outputs = expected.Compare(actual, Strictness::kRounding);
    if (!outputs) return RunOutcome::Agreed();

    const Arguments witness(arguments);
    if (outputs->leaf &&
        IsOpenResult(before_, witness, *outputs->leaf, outputs->index, options_.max_steps))
      return Invalid("the results differ, but HLO leaves them open");
    return RunOutcome::Showed(RefutationAt(suspects_[run.difference->region],
                                           run.difference->difference, outputs->text, witness));
  }

 private:
  const Module& before_;
  const Module& after_;
  const WatchedModule& original_;
  const std::vector<Suspect>& suspects_;
  const CheckOptions& options_;
  // Compiled only once a region has differed.
  std::optional<ProbedModule> result_;
};

}  // namespace

Runner RunnerOf(const CheckOptions& options) {
  return options.runner ? options.runner : InterpreterRunner(options.max_steps);
}

absl::StatusOr<WatchedModule> WatchedModule::Create(const Module& module,
                                                    std::vector<const LocatedRegion*> regions,
                                                    const CheckOptions& options) {
  WatchedModule watched;
  std::vector<Probe> probes;
  for (int number = 0; number < std::ssize(regions); ++number) {
    const std::optional<Probe>& border = regions[number]->region.border;
    if (!border) continue;
    probes.push_back(*border);
    watched.probed_.push_back(number);
  }
  HLOV_ASSIGN_OR_RETURN(watched.module_,
                        ProbedModule::Create(module, std::move(probes), RunnerOf(options)));
  watched.regions_ = std::move(regions);
  watched.max_steps_ = options.max_steps;
  return watched;
}

absl::StatusOr<WatchedModule::Run> WatchedModule::RunAndReplay(const Leaves& arguments,
                                                               Strictness strictness) const {
  Run run;
  std::vector<uint64_t> visits(probed_.size());
  const auto replay = [&](int probe, const Leaves& border) {
    ++visits[probe];
    const uint64_t visit = visits[probe];
    // Of a loop's trips, only the first, second, fourth and so on are replayed.
    if (!std::has_single_bit(visit)) return;
    const int region = probed_[probe];
    if (run.difference && run.difference->region <= region) return;
    const RegionPair& modules = *regions_[region]->region.modules;
    const LazyComparison comparison =
        CompareLazily(modules.before, modules.after, Arguments(border),
                      {.strictness = strictness,
                       .max_steps = max_steps_,
                       .enough_steps = kStepsPerReplay,
                       .max_elements = kElementsPerReplay,
                       .seed = visit});
    if (comparison.difference)
      run.difference = {.region = region, .difference = *comparison.difference};
  };
  HLOV_ASSIGN_OR_RETURN(run.results, module_.Run(arguments, replay));
  return run;
}

Arguments WithWitnessOf(const Suspect& suspect, Arguments arguments) {
  for (int input = 0; input < std::ssize(suspect.witness_arguments); ++input) {
    const std::optional<int> argument = suspect.witness_arguments[input];
    if (argument) arguments.SetArray(*argument, suspect.witness, input);
  }
  return arguments;
}

Refutation RefutationAt(const LocatedRegion& region, const Difference& in_region,
                        absl::string_view outputs, const Arguments& witness) {
  const std::string element =
      in_region.index.empty() ? "which" : "whose element " + AttributeText(in_region.index);
  return {
      .description = absl::StrCat(outputs, "\nthe fault starts at ", DescribeRegion(region), ", ",
                                  element, " is ", in_region.actual, ", not ", in_region.expected,
                                  RegionText(*region.region.modules), InputsText(witness)),
      .witness = witness,
      .region = region.region.modules};
}

absl::StatusOr<Refutation> RefuteByRunning(const Module& before, const Module& after,
                                           const std::vector<Suspect>& suspects,
                                           const CheckOptions& options) {
  const auto has_border = [](const Suspect& each) { return each.region.border.has_value(); };
  if (absl::c_none_of(suspects, has_border))
    return Unsupported("the region has an input that the original does not compute");
  std::vector<const LocatedRegion*> regions;
  for (const Suspect& suspect : suspects) regions.push_back(&suspect);
  HLOV_ASSIGN_OR_RETURN(const WatchedModule original,
                        WatchedModule::Create(before, regions, options));

  WitnessSearch search(before, after, original, suspects, options);
  const std::vector<Arguments> list = ArgumentsToTry(before, suspects, options);
  RunSeries series;
  series.Run(std::ssize(list), [&](int run) { return search.Try(list[run].Materialize()); });
  if (series.refutation()) return *series.refutation();
  if (series.agreed() == 0) return series.obstacle();
  return absl::NotFoundError(absl::StrCat(series.agreed(), " runs did not show it in the outputs"));
}

}  // namespace hlov
