#include "hlov/proofs/check/drift.h"

#include <deque>

#include "hlov/core/ir/devices.h"
#include "hlov/oracles/compare/noise.h"
#include "hlov/proofs/values/regions/refutation.h"
#include "hlov/proofs/values/regions/region_text.h"
#include "hlov/proofs/values/views.h"

namespace hlov {
namespace {

class DriftSearch {
 public:
  DriftSearch(const std::vector<const Obligation*>& steps, const CheckOptions& options,
              RegionChecker& regions)
      : steps_(steps), options_(options), inputs_(*options.first_input), regions_(regions) {}

  DriftReport Run(Workers& workers) {
    absl::StatusOr<NoisyResults> first;
    absl::StatusOr<Leaves> last;
    // Each end takes a compilation, so the two are made at once.
    workers.ForEach(2, [&](int64_t end) {
      if (end == 0) {
        first = MeasureNoise();
      } else {
        last = ResultsOf(*steps_.back()->after);
      }
    });
    report_.obstacle.Update(first.status());
    report_.obstacle.Update(last.status());
    if (report_.obstacle.ok()) report_.obstacle = Bisect(0, steps_.size(), *first, *last);
    return std::move(report_);
  }

 private:
  absl::StatusOr<Leaves> ResultsOf(const Module& module) const {
    HLOV_ASSIGN_OR_RETURN(const ProbedModule probed,
                          ProbedModule::Create(module, /*probes=*/{}, RunnerOf(options_)));
    return probed.Run(inputs_);
  }

  absl::StatusOr<NoisyResults> MeasureNoise() const {
    HLOV_ASSIGN_OR_RETURN(
        const ProbedModule probed,
        ProbedModule::Create(*steps_[0]->before, /*probes=*/{}, RunnerOf(options_)));
    HLOV_ASSIGN_OR_RETURN(Leaves results, probed.Run(inputs_));
    return NoisyResults::Measure(*steps_[0]->before, probed, RunnerOf(options_), inputs_,
                                 std::move(results));
  }

  // Finds the steps in [first, end) that moved a result, given the results before and after them.
  absl::Status Bisect(size_t first, size_t end, const NoisyResults& before, const Leaves& after) {
    const std::optional<Difference> moved = before.Compare(after, Strictness::kDrift);
    if (!moved || report_.refuted) return absl::OkStatus();
    if (end - first == 1)
      return Explain(*steps_[first], *moved, before.Compare(after, Strictness::kRounding));
    const size_t middle = (first + end) / 2;
    HLOV_ASSIGN_OR_RETURN(const Leaves between, ResultsOf(*steps_[middle]->before));
    HLOV_RETURN_IF_ERROR(Bisect(first, middle, before, between));
    return Bisect(middle, end, before.WithResults(between), after);
  }

  // Decides whether one step that moved `output` is refuted or only drifts. `finite_output` is set
  // if a result that was finite has moved.
  absl::Status Explain(const Obligation& step, const Difference& output,
                       const std::optional<Difference>& finite_output) {
    CheckOptions options = options_;
    options.may_round = step.may_round;
    const RegionReport report =
        regions_.Check(*step.before, *step.after, options, RegionChecker::Listing::kAllUnproved);
    std::vector<const LocatedRegion*> regions;
    for (const LocatedRegion& region : report.unproved) regions.push_back(&region);
    HLOV_ASSIGN_OR_RETURN(const WatchedModule watched,
                          WatchedModule::Create(*step.before, regions, options));
    if (finite_output) {
      HLOV_ASSIGN_OR_RETURN(const WatchedModule::Run run,
                            watched.RunAndReplay(inputs_, StrictnessOf(options)));
      if (run.difference) {
        report_.refuted = DriftReport::RefutedStep{
            .step = &step,
            .refutation = RefutationAt(*regions[run.difference->region], run.difference->difference,
                                       finite_output->text, Arguments(inputs_))};
        return absl::OkStatus();
      }
    }
    return NoteDrift(step, output, watched, regions);
  }

  // Points at the region where the change starts, or else at the output.
  absl::Status NoteDrift(const Obligation& step, const Difference& output,
                         const WatchedModule& watched,
                         const std::vector<const LocatedRegion*>& regions) {
    Drift drift{.pass = step.pass,
                .instruction = step.after->entry()->root()->name,
                .index = output.index,
                .before = output.expected,
                .after = output.actual,
                .output = output.text};
    // A change in what is finite says more than one in the last digits.
    for (const Strictness strictness : {Strictness::kFiniteness, Strictness::kDrift}) {
      HLOV_ASSIGN_OR_RETURN(const WatchedModule::Run run,
                            watched.RunAndReplay(inputs_, strictness));
      if (!run.difference) continue;
      const LocatedRegion& region = *regions[run.difference->region];
      const Difference& difference = run.difference->difference;
      drift.instruction = region.position.instruction->name;
      drift.source_line = SourceLineOf(region);
      drift.index = difference.index;
      drift.before = difference.expected;
      drift.after = difference.actual;
      break;
    }
    report_.drift.push_back(std::move(drift));
    return absl::OkStatus();
  }

  const std::vector<const Obligation*>& steps_;
  const CheckOptions& options_;
  const Leaves& inputs_;
  RegionChecker& regions_;
  DriftReport report_;
};

}  // namespace

DriftReport FindDrift(const std::vector<const Obligation*>& steps, const CheckOptions& options,
                      RegionChecker& regions, Workers& workers) {
  // The search is on views, where a step needs them.
  std::vector<Obligation> viewed;
  std::deque<UnrolledStep> views;
  for (const Obligation* step : steps) {
    if (IsPartitioning(*step->before, *step->after)) break;
    Obligation& copy = viewed.emplace_back(*step);
    if (IsPlainForOneDevice(*step->before) && IsPlainForOneDevice(*step->after)) continue;
    absl::StatusOr<UnrolledStep> view =
        UnrolledStep{PlainView(*step->before), PlainView(*step->after)};
    if (RunCount(view->before) > 1 || HasShardMap(view->before) || HasShardMap(view->after))
      view = UnrollStep(view->before, view->after);
    if (!view.ok()) return {.obstacle = view.status()};
    if (view->doubt) return {.obstacle = Unsupported(*view->doubt)};
    copy.before = &views.emplace_back(*std::move(view)).before;
    copy.after = &views.back().after;
  }
  if (viewed.empty()) return {};
  std::vector<const Obligation*> pointers;
  for (const Obligation& step : viewed) pointers.push_back(&step);
  DriftReport report = DriftSearch(pointers, options, regions).Run(workers);
  if (report.refuted) report.refuted->step = steps[report.refuted->step - viewed.data()];
  return report;
}

}  // namespace hlov
