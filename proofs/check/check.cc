#include "hlov/proofs/check/check.h"

#include <condition_variable>
#include <map>

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/buffers/fusions_in_place.h"
#include "hlov/proofs/check/drift.h"
#include "hlov/proofs/check/obligations.h"
#include "hlov/proofs/values/annotations.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/proofs/values/views.h"

namespace hlov {
namespace {

// The other gaps, such as code generation, are outside what a verdict covers.
bool HidesSteps(const Unchecked& gap) {
  return gap.what == kFirstSteps || gap.what == kUnfinished || gap.what == kBufferAssignmentStep;
}

// Judges the obligations of one trace, on several threads.
class TraceCheck {
 public:
  TraceCheck(const Trace& trace, const CheckOptions& options, RegionChecker& regions,
             const Checker::Watch& watch)
      : trace_(trace),
        options_(options),
        regions_(regions),
        watch_(watch),
        obligations_(ObligationsOf(trace)) {
    report_.unchecked = trace.unchecked;
    report_.is_vacuous = obligations_.empty();
    // The maps are filled here, so that the threads only read them.
    for (const Obligation& each : obligations_) {
      report_.steps.push_back({.pass = each.pass,
                               .property = std::string(each.property()),
                               .changed = each.before != each.after,
                               .judgement = Unknown("it was not checked")});
      if (each.kind == Obligation::Kind::kInPlace) in_place_.try_emplace(each.after);
      if (each.first_of_signature && !signatures_.contains(each.first_of_signature)) {
        const Module& first = *each.first_of_signature;
        signatures_.try_emplace(&first, first, options, InputsFor(first));
      }
    }
  }

  CheckReport Run(Workers& workers) {
    if (watch_) watch_(report_);
    workers.ForEach(std::ssize(obligations_), [&](int64_t i) { Record(i, Judge(i)); });
    if (options_.first_input && options_.finds_drift) FollowInputs(workers);
    return std::move(report_);
  }

 private:
  // What the modules of one signature share.
  struct Signature {
    Signature(const Module& first, CheckOptions given, std::optional<Leaves> inputs)
        : options(std::move(given)), samples(first, options) {
      options.first_input = std::move(inputs);
    }

    CheckOptions options;
    Samples samples;
  };
  // Steps that change nothing leave the same module, which is judged once.
  struct InPlace {
    std::once_flag once;
    Judgement judgement;
  };

  // The user's inputs fit the trace's first signature, and their shards the partitioned one.
  std::optional<Leaves> InputsFor(const Module& first) const {
    if (&first == trace_.input.get() || !options_.first_input) return options_.first_input;
    const auto step = absl::c_find_if(obligations_, [&](const Obligation& each) {
      return each.after == &first && each.first_of_signature == trace_.input.get();
    });
    if (step == obligations_.end()) return std::nullopt;
    absl::StatusOr<Leaves> rows = ShardArguments(*step->before, *options_.first_input);
    if (!rows.ok() || !VerifyArguments({ArgumentShapes(first)}, *rows).ok()) return std::nullopt;
    return *std::move(rows);
  }

  void Record(int64_t step, Judgement judgement) {
    const std::lock_guard lock(mutex_);
    CheckedStep& checked = report_.steps[step];
    checked.judgement = std::move(judgement);
    checked.was_revised = checked.is_done;
    checked.is_done = true;
    if (watch_) watch_(report_);
    recorded_.notify_all();
  }

  // Waits for the earlier steps, which have all been started, so that timing cannot change a
  // verdict.
  bool NoEarlierStepIsRefuted(int64_t step) {
    const auto earlier = absl::MakeConstSpan(report_.steps).first(step);
    std::unique_lock lock(mutex_);
    recorded_.wait(lock, [&] {
      return absl::c_all_of(earlier, [](const CheckedStep& each) { return each.is_done; });
    });
    return absl::c_none_of(earlier, [](const CheckedStep& each) {
      return each.judgement.verdict == Verdict::kRefuted;
    });
  }

  const Judgement& JudgeInPlace(const Obligation& obligation) {
    Signature& signature = signatures_.at(obligation.first_of_signature);
    InPlace& known = in_place_.at(obligation.after);
    std::call_once(known.once, [&] {
      known.judgement =
          CheckBuffers(*obligation.after, /*plan=*/nullptr, signature.options, signature.samples);
    });
    return known.judgement;
  }

  // A fusion is judged on its operands alone, and the module that copy insertion leaves says
  // whether any arguments lead to such operands.
  Judgement JudgeFusions(const Obligation& obligation) {
    Judgement alone = CheckFusionsInPlace(*obligation.before, *obligation.after, options_);
    if (alone.verdict != Verdict::kRefuted) return alone;
    const auto later = absl::c_find_if(obligations_, [](const Obligation& each) {
      return each.kind == Obligation::Kind::kInPlace;
    });
    if (later == obligations_.end()) return alone;
    const Judgement& whole = JudgeInPlace(*later);
    if (whole.verdict == Verdict::kRefuted) {
      alone.witness = whole.witness;
      return alone;
    }
    return Unknown("no arguments of the module were found that show this: " + alone.reason);
  }

  Judgement Judge(int64_t step) {
    const Obligation& obligation = obligations_[step];
    if (obligation.settled) return *obligation.settled;
    Signature& signature = signatures_.at(obligation.first_of_signature);
    switch (obligation.kind) {
      case Obligation::Kind::kEquivalence: {
        CheckOptions options = signature.options;
        options.may_round = obligation.may_round;
        const StepContext context{.samples = signature.samples,
                                  .regions = regions_,
                                  .needs_witness = [&] { return NoEarlierStepIsRefuted(step); }};
        return CheckEquivalence(*obligation.before, *obligation.after, options, context);
      }
      case Obligation::Kind::kAnnotations:
        return CheckAnnotations(*obligation.after, signature.options);
      case Obligation::Kind::kInPlace: return JudgeInPlace(obligation);
      case Obligation::Kind::kFusionsInPlace: return JudgeFusions(obligation);
      case Obligation::Kind::kPlan:
        return CheckBuffers(*obligation.after, &*trace_.plan, signature.options, signature.samples);
    }
    HLOV_UNREACHABLE();
  }

  // Only a step without a proof can move a result, and what follows a fault has moved already.
  void FollowInputs(Workers& workers) {
    std::vector<const Obligation*> unproved;
    for (size_t i = 0; i < obligations_.size(); ++i) {
      const Obligation& each = obligations_[i];
      const Verdict verdict = report_.steps[i].judgement.verdict;
      if (verdict == Verdict::kRefuted || each.first_of_signature != trace_.input.get()) break;
      if (each.kind == Obligation::Kind::kEquivalence &&
          IsPartitioning(*each.before, *each.after)) {
        report_.unchecked.push_back({.what = std::string(kDrift),
                                     .reason = "results are not followed past the partitioner"});
        break;
      }
      if (each.kind == Obligation::Kind::kEquivalence && verdict != Verdict::kProved)
        unproved.push_back(&each);
    }
    const DriftReport found = FindDrift(unproved, options_, regions_, workers);
    report_.drift = found.drift;
    if (!found.obstacle.ok()) {
      report_.unchecked.push_back({.what = std::string(kDrift),
                                   .reason = absl::StrCat("the module was not run on the inputs: ",
                                                          found.obstacle.message())});
    }
    if (found.refuted) {
      const int64_t step = found.refuted->step - obligations_.data();
      Record(step, Refuted(found.refuted->refutation));
    }
  }

  const Trace& trace_;
  const CheckOptions& options_;
  RegionChecker& regions_;
  const Checker::Watch& watch_;
  const std::vector<Obligation> obligations_;
  std::map<const Module*, Signature> signatures_;
  std::map<const Module*, InPlace> in_place_;

  std::mutex mutex_;
  std::condition_variable recorded_;
  CheckReport report_;
};

}  // namespace

std::string DriftText(const Drift& drift) {
  const std::string element = drift.index.empty() ? "" : " at " + AttributeText(drift.index);
  const std::string source = drift.source_line.empty() ? "" : " from " + drift.source_line;
  return absl::StrCat(drift.pass, " turned ", drift.before, " into ", drift.after, " in ",
                      drift.instruction, element, source, ", and ", drift.output);
}

Verdict CheckReport::verdict() const {
  if (steps.empty() && !is_vacuous) return Verdict::kUnknown;
  Verdict weakest = Verdict::kProved;
  for (const CheckedStep& step : steps) weakest = std::max(weakest, step.judgement.verdict);
  for (const Unchecked& gap : unchecked) {
    if (HidesSteps(gap)) weakest = std::max(weakest, Verdict::kUnknown);
  }
  return weakest;
}

const CheckedStep* CheckReport::culprit() const {
  const auto first = absl::c_find_if(
      steps, [](const CheckedStep& step) { return step.judgement.verdict == Verdict::kRefuted; });
  return first == steps.end() ? nullptr : &*first;
}

CheckReport Checker::Check(const Trace& trace, const CheckOptions& options, const Watch& watch) {
  return TraceCheck(trace, options, regions_, watch).Run(workers_);
}

CheckReport CheckTrace(const Trace& trace, const CheckOptions& options) {
  return Checker(options.jobs).Check(trace, options);
}

}  // namespace hlov
