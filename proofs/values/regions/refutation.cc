#include "hlov/proofs/values/regions/refutation.h"

#include <bit>

#include "hlov/oracles/compare/noise.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

// Real values may show a fault in few elements, so more are looked at than in a test.
constexpr int64_t kElementsPerReplay = 1 << 14;
constexpr int64_t kStepsPerReplay = 300'000;
constexpr int kMaxFailedRuns = 3;

// Styles in which a deep model neither saturates nor turns to NaN come first.
constexpr InputDistribution kStyles[] = {
    {FloatDistribution::kWeights, IntegerDistribution::kIndices},
    {FloatDistribution::kPositiveWeights, IntegerDistribution::kSmall},
    {FloatDistribution::kWeights, IntegerDistribution::kNotable},
    {FloatDistribution::kPositive, IntegerDistribution::kSmall},
    {FloatDistribution::kSigned, IntegerDistribution::kDistinct},
    {FloatDistribution::kManyScales, IntegerDistribution::kSmall},
    {FloatDistribution::kWeights, IntegerDistribution::kSmall},
    {FloatDistribution::kLarge, IntegerDistribution::kSmall}};

std::vector<Arguments> ArgumentsToTry(const Module& before, const std::vector<Suspect>& suspects,
                                      const CheckOptions& options) {
  std::vector<Arguments> list;
  if (options.first_input) list.emplace_back(*options.first_input);
  NotableValues notable;
  notable.AddFrom(before);
  size_t next_suspect = 0;
  for (const InputDistribution style : kStyles) {
    const Arguments drawn(before, style, options.seed + list.size(), notable);
    const Suspect& suspect = suspects[next_suspect++ % suspects.size()];
    if (absl::c_any_of(suspect.witness_arguments, [](int argument) { return argument >= 0; }))
      list.push_back(WithWitnessOf(suspect, drawn));
    list.push_back(drawn);
  }
  return list;
}

}  // namespace

Runner RunnerOf(const CheckOptions& options) {
  return options.runner ? options.runner : InterpreterRunner(options.max_steps);
}

Strictness StrictnessOf(const CheckOptions& options) {
  return options.may_round ? Strictness::kRounding : Strictness::kBits;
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
    // Of a loop's trips, the first, second, fourth and so on.
    const uint64_t visit = ++visits[probe];
    const int region = probed_[probe];
    if (!std::has_single_bit(visit) || (run.difference && run.difference->region <= region)) return;
    const RegionPair& modules = *regions_[region]->region.modules;
    const LazyComparison comparison =
        CompareLazily(modules.before, modules.after, Arguments(border),
                      {.strictness = strictness,
                       .max_steps = max_steps_,
                       .enough_steps = kStepsPerReplay,
                       .max_elements = kElementsPerReplay,
                       .seed = visit});
    if (comparison.difference) run.difference = {region, *comparison.difference};
  };
  HLOV_ASSIGN_OR_RETURN(run.results, module_.Run(arguments, replay));
  return run;
}

Arguments WithWitnessOf(const Suspect& suspect, Arguments arguments) {
  for (int input = 0; input < std::ssize(suspect.witness_arguments); ++input) {
    const int argument = suspect.witness_arguments[input];
    if (argument >= 0) arguments.SetArray(argument, suspect.witness, input);
  }
  return arguments;
}

Judgement RefutedAt(const LocatedRegion& region, const Difference& in_region,
                    absl::string_view outputs, const Arguments& witness) {
  const std::string element =
      in_region.index.empty() ? "which" : "whose element " + AttributeText(in_region.index);
  return {.verdict = Verdict::kRefuted,
          .reason = absl::StrCat(outputs, "\nthe fault starts at ", DescribeRegion(region), ", ",
                                 element, " is ", in_region.actual, ", not ", in_region.expected,
                                 RegionText(*region.region.modules), InputsText(witness)),
          .witness = witness,
          .region = region.region.modules};
}

absl::StatusOr<Judgement> RefuteByRunning(const Module& before, const Module& after,
                                          const std::vector<Suspect>& suspects,
                                          const CheckOptions& options) {
  std::vector<const LocatedRegion*> regions;
  for (const Suspect& suspect : suspects) regions.push_back(&suspect);
  if (absl::c_none_of(suspects, [](const Suspect& each) { return each.region.border.has_value(); }))
    return Unsupported("the region has an input that the original does not compute");
  HLOV_ASSIGN_OR_RETURN(const WatchedModule original,
                        WatchedModule::Create(before, regions, options));
  std::optional<ProbedModule> result;
  const auto attempt = [&](const Leaves& arguments) -> absl::StatusOr<std::optional<Judgement>> {
    HLOV_ASSIGN_OR_RETURN(WatchedModule::Run run,
                          original.RunAndReplay(arguments, StrictnessOf(options)));
    if (!run.difference) return std::nullopt;
    if (!result) {
      HLOV_ASSIGN_OR_RETURN(result, ProbedModule::Create(after, {}, RunnerOf(options)));
    }
    HLOV_ASSIGN_OR_RETURN(const Leaves actual, result->Run(arguments));
    HLOV_ASSIGN_OR_RETURN(const NoisyResults expected,
                          NoisyResults::Measure(before, original.module(), RunnerOf(options),
                                                arguments, std::move(run.results)));
    const std::optional<Difference> outputs = expected.Compare(actual, Strictness::kRounding);
    if (!outputs) return std::nullopt;
    if (outputs->leaf && IsOpenResult(before, Arguments(arguments), *outputs->leaf, outputs->index,
                                      options.max_steps))
      return Invalid("the results differ, but HLO leaves them open");
    return RefutedAt(suspects[run.difference->region], run.difference->difference, outputs->text,
                     Arguments(arguments));
  };

  int runs = 0;
  int failed = 0;
  absl::Status obstacle;
  for (const Arguments& arguments : ArgumentsToTry(before, suspects, options)) {
    const absl::StatusOr<std::optional<Judgement>> outcome = attempt(arguments.Materialize());
    if (outcome.ok() && *outcome) return **outcome;
    obstacle.Update(outcome.status());
    runs += outcome.ok() ? 1 : 0;
    failed += outcome.ok() ? 0 : 1;
    if (failed == kMaxFailedRuns) break;
  }
  if (runs == 0) return obstacle;
  return absl::NotFoundError(absl::StrCat(runs, " runs did not show it in the outputs"));
}

}  // namespace hlov
