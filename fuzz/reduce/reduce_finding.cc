// Reduces a finding: its module, and also its passes, flags, inputs and options.
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/campaign/worker.h"
#include "hlov/fuzz/reduce/carve.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/fuzz/xla/xla_trial.h"

namespace hlov {
namespace {

Trial WithSpecimen(Trial trial, const Specimen& specimen) {
  trial.module = ModuleText(specimen.module);
  trial.inputs = specimen.inputs.value_or(Leaves{});
  return trial;
}

// Naming the pass takes seconds in a whole model, so the tries only ask whether XLA is wrong. The
// finding stays as it was if the part that they find has another fault.
Finding CarveFinding(Finding finding, const TrialOptions& options, const ReduceProgress& progress) {
  absl::StatusOr<Module> module = ParseModule(finding.trial.module);
  if (!module.ok()) return finding;
  TrialOptions quick_options = options;
  quick_options.names_pass = false;
  Worker quick_worker(quick_options);
  Failure wanted{.culprit = culprits::kXla, .property = properties::kResult};
  if (finding.failure.property == properties::kCrash) wanted = finding.failure;
  const auto still_fails = [&](const Specimen& specimen) {
    const Trial trial = WithSpecimen(finding.trial, specimen);
    const absl::StatusOr<TrialResult> result = quick_worker.Run(trial);
    if (!result.ok() || !result->failure) return false;
    if (result->failure->signature() != wanted.signature()) return false;
    if (progress) progress({.trial = trial, .failure = *result->failure});
    return true;
  };
  const Specimen part =
      Carve({.module = *std::move(module), .inputs = finding.trial.inputs}, still_fails);

  Trial carved = WithSpecimen(finding.trial, part);
  const absl::StatusOr<TrialResult> result = Worker(options).Run(carved);
  if (!result.ok() || !result->failure) return finding;
  // A fault that could not be pinned on a pass in the whole model may be in its part.
  const bool had_no_pass = finding.failure.culprit == culprits::kXla;
  if (!had_no_pass && result->failure->culprit != finding.failure.culprit) return finding;
  return {.trial = std::move(carved), .failure = *result->failure};
}

// Each candidate that still hangs takes this long, so it is shorter than in a campaign.
WorkerLimits LimitsFor(const Finding& finding) {
  constexpr std::chrono::seconds kTimeForAHang(3);
  // Also enough for XLA to start.
  constexpr std::chrono::seconds kTimeOtherwise(15);
  const bool is_own_hang =
      finding.failure.property == properties::kHang && !IsXla(finding.trial.target);
  return {.time = is_own_hang ? kTimeForAHang : kTimeOtherwise};
}

// first, first + step, and so on, wrapping around at a number that all common types hold.
Literal Progression(const Shape& shape, int64_t first, int64_t step) {
  constexpr int64_t kWrap = 100;
  Literal array(shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    const auto number = static_cast<double>((first + step * i) % kWrap);
    array.CopyElement(i, Literal::OfNumber(array.type(), number), 0);
  }
  return array;
}

class FindingReducer {
 public:
  FindingReducer(Finding finding, TrialOptions options, const ReduceProgress& progress)
      : worker_(std::move(options), LimitsFor(finding)),
        smallest_(std::move(finding)),
        progress_(progress) {}

  absl::StatusOr<Finding> Run() {
    if (!Try(smallest_.trial)) {
      return Invalid("the finding no longer shows its fault (", smallest_.failure.property, " in ",
                     smallest_.failure.culprit, ")");
    }
    // From this run, since a failed check may have been on another line when the finding was made.
    signature_ = smallest_.failure.signature();
    // Fewer passes make every later try quicker, and a smaller module needs fewer passes.
    do {
      DropPassesAndFlags();
      HLOV_RETURN_IF_ERROR(ReduceModule());
    } while (DropPassesAndFlags());
    SimplifyInputs();
    ResetOptions();
    return std::move(smallest_);
  }

 private:
  // Keeps the trial if it fails in the same way.
  bool Try(Trial trial) {
    const absl::StatusOr<TrialResult> result = worker_.Run(trial);
    if (!result.ok() || !result->failure) return false;
    const Failure& failure = *result->failure;
    if (failure.cause() != smallest_.failure.cause()) return false;
    if (signature_ && failure.signature() != *signature_) return false;
    if (result->inputs) trial.inputs = *result->inputs;
    smallest_ = {.trial = std::move(trial), .failure = failure};
    if (progress_) progress_(smallest_);
    return true;
  }

  // Tries the list without each of its entries, last first. True if any could go.
  bool DropFrom(std::vector<std::string> Trial::* list) {
    bool dropped = false;
    for (int64_t i = std::ssize(smallest_.trial.*list) - 1; i >= 0; --i) {
      Trial trial = smallest_.trial;
      std::vector<std::string>& entries = trial.*list;
      entries.erase(entries.begin() + i);
      dropped |= Try(std::move(trial));
    }
    return dropped;
  }

  bool DropPassesAndFlags() {
    const bool dropped_pass = DropFrom(&Trial::passes);
    const bool dropped_flag = DropFrom(&Trial::xla_flags);
    return dropped_pass || dropped_flag;
  }

  absl::Status ReduceModule() {
    HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(smallest_.trial.module));
    const auto still_fails = [&](const Specimen& specimen) {
      return Try(WithSpecimen(smallest_.trial, specimen));
    };
    // Try has kept what this returns.
    Reduce({.module = std::move(module), .inputs = smallest_.trial.inputs}, still_fails);
    return absl::OkStatus();
  }

  void SimplifyInputs() {
    for (size_t i = 0; i < smallest_.trial.inputs.size(); ++i) {
      const Shape shape = smallest_.trial.inputs[i].shape();
      const auto try_progression = [&](int64_t first, int64_t step) {
        Trial trial = smallest_.trial;
        trial.inputs[i] = Progression(shape, first, step);
        return Try(std::move(trial));
      };
      if (try_progression(/*first=*/0, /*step=*/0)) continue;
      if (try_progression(/*first=*/1, /*step=*/0)) continue;
      try_progression(/*first=*/1, /*step=*/1);
    }
  }

  // To the default processor and thresholds.
  void ResetOptions() {
    Trial trial = smallest_.trial;
    trial.options = {.strict_float = trial.options.strict_float, .backend = trial.options.backend};
    Try(std::move(trial));
  }

  Worker worker_;
  Finding smallest_;
  const ReduceProgress& progress_;
  std::optional<std::string> signature_;
};

}  // namespace

absl::StatusOr<Finding> ReduceFinding(Finding finding, TrialOptions options,
                                      const ReduceProgress& progress) {
  // Without jaxlib, say so, and not that the fault is gone.
  HLOV_RETURN_IF_ERROR(CheckXlaStarts(finding.trial.target));
  // A header written by hand need not say what fails.
  if (finding.failure.culprit.empty()) {
    HLOV_ASSIGN_OR_RETURN(const TrialResult first, Worker(options).Run(finding.trial));
    if (!first.failure) {
      return Invalid("there is nothing to reduce: ",
                     first.skipped.value_or("the run shows no fault"));
    }
    finding.failure = *first.failure;
  }
  // Such a finding comes from a dump, and may be a whole model.
  if (finding.trial.any_floats) finding = CarveFinding(std::move(finding), options, progress);
  options.run_native_code = finding.blames_backend();
  return FindingReducer(std::move(finding), std::move(options), progress).Run();
}

}  // namespace hlov
