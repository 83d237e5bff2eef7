#include "hlov/proofs/check/obligations.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/buffers/fusions_in_place.h"
#include "hlov/proofs/replay.h"
#include "hlov/proofs/values/annotations.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/proofs/values/views.h"

namespace hlov {
namespace {

// Callers rely on the layouts that were set.
absl::Status CheckEntryLayoutKept(const Module& before, const Module& after) {
  const auto interface_of = [](const Module& module) {
    const EntryLayout layout = module.entry_layout();
    return Shape::Tuple({Shape::Tuple(layout.parameters), layout.result});
  };
  const Shape was = interface_of(before);
  const Shape is = interface_of(after);
  const auto is_kept = [](const Shape& old, const Shape& now) {
    return !old.has_layout() || SameElementOrder(old, now);
  };
  if (was.Compatible(is) && absl::c_equal(was.leaves(), is.leaves(), is_kept))
    return absl::OkStatus();
  return Invalid("the entry's parameters and result were ", was.ToString(), ", and are now ",
                 is.ToString());
}

absl::Status CheckOwnStep(const Module& input, const Module& after, bool laid_out) {
  HLOV_RETURN_IF_ERROR(CheckEntryLayoutKept(input, after));
  if (input.input_output_aliases != after.input_output_aliases)
    return Invalid("input_output_alias has changed");
  return laid_out ? VerifyLayouts(after) : absl::OkStatus();
}

// XLA may add aliases and partition the entry, and its layouts need not agree between its passes.
absl::Status CheckXlaStep(const Module& before, const Module& after, bool laid_out) {
  if (before.declared_entry_layout && CheckSameSignature(before, after).ok())
    HLOV_RETURN_IF_ERROR(CheckEntryLayoutKept(before, after));
  const bool has_layouts = laid_out || after.is_scheduled;
  // The step is to blame only if the fusions were right before it.
  if (!has_layouts || !VerifyFusionLayouts(before).ok()) return absl::OkStatus();
  return VerifyFusionLayouts(after);
}

class ObligationLister {
 public:
  explicit ObligationLister(const Trace& trace)
      : trace_(trace), before_(trace.input.get()), first_of_signature_(before_) {}

  std::vector<Obligation> List() {
    if (const absl::Status valid = Verify(*before_); !valid.ok()) {
      AddSettled("input", Unknown(absl::StrCat("the module is not valid: ", valid.message())));
      return std::move(list_);
    }
    if (HasAnnotations(*before_)) Add(Kind::kAnnotations, "input", *before_);
    for (const Trace::Step& step : trace_.steps) {
      if (const absl::Status valid = CheckWellFormed(step); !valid.ok()) {
        AddSettled(step.pass, JudgeIllFormed(valid));
        return std::move(list_);
      }
      AddStep(step);
      before_ = step.module.get();
      held_ = step.must_hold;
    }
    if (trace_.plan) {
      Obligation& plan = Add(Kind::kPlan, std::string(kBufferAssignmentStep), *before_);
      // No module comes before a plan, so it always counts as a change.
      plan.before = nullptr;
    }
    if (!trace_.unreadable.empty()) AddSettled("the rest", Unknown(trace_.unreadable));
    return std::move(list_);
  }

 private:
  using Kind = Obligation::Kind;

  Obligation& Add(Kind kind, const std::string& pass, const Module& after) {
    return list_.emplace_back(Obligation{.kind = kind,
                                         .pass = pass,
                                         .before = before_,
                                         .after = &after,
                                         .first_of_signature = first_of_signature_});
  }

  void AddSettled(const std::string& pass, Judgement judgement) {
    list_.push_back({.kind = Kind::kEquivalence,
                     .pass = pass,
                     .before = before_,
                     .settled = std::move(judgement)});
  }

  absl::Status CheckWellFormed(const Trace::Step& step) const {
    const Module& after = *step.module;
    const bool laid_out = step.must_hold.Has(Invariant::kLaidOut);
    if (&after == before_ && laid_out == held_.Has(Invariant::kLaidOut)) return absl::OkStatus();
    HLOV_RETURN_IF_ERROR(Verify(after));
    return trace_.from_xla ? CheckXlaStep(*before_, after, laid_out)
                           : CheckOwnStep(*trace_.input, after, laid_out);
  }

  Judgement JudgeIllFormed(const absl::Status& error) const {
    std::string reason = absl::StrCat("the module is no longer valid: ", error.message());
    // In a module of XLA's, any other error is a limit of hlov's.
    if (trace_.from_xla && !absl::IsInvalidArgument(error)) return Unknown(std::move(reason));
    return Refuted(
        {.description = std::move(reason), .witness = AnyArguments(*before_, /*seed=*/0)});
  }

  void AddEquivalence(const Trace::Step& step) {
    const Module& after = *step.module;
    const bool changed = &after != before_;
    const bool is_partitioning = changed && IsPartitioning(*before_, after);
    if (changed && !is_partitioning) {
      if (const absl::Status same = CheckSameSignature(*before_, after); !same.ok()) {
        AddSettled(step.pass, Unknown(std::string(same.message())));
        first_of_signature_ = &after;
        return;
      }
    }
    Obligation& equivalence = Add(Kind::kEquivalence, step.pass, after);
    equivalence.may_round = step.may_round;
    if (!changed) equivalence.settled = Proved();
    if (is_partitioning) first_of_signature_ = &after;
  }

  void AddStep(const Trace::Step& step) {
    const Module& after = *step.module;
    const bool changed = &after != before_;
    AddEquivalence(step);
    if (step.must_hold.Has(Invariant::kSafeInPlace)) {
      Add(Kind::kInPlace, step.pass, after);
    } else if (changed && step.forms_fusions && step.must_hold.Has(Invariant::kLaidOut) &&
               HasNewUpdatingFusion(*before_, after)) {
      Add(Kind::kFusionsInPlace, step.pass, after);
    }
    if (changed && HasAnnotations(after)) Add(Kind::kAnnotations, step.pass, after);
  }

  const Trace& trace_;
  const Module* before_;
  const Module* first_of_signature_;
  // What had to hold of `before_`.
  Invariants held_;
  std::vector<Obligation> list_;
};

}  // namespace

absl::string_view Obligation::property() const {
  switch (kind) {
    case Kind::kEquivalence: return "equivalence";
    case Kind::kAnnotations: return "annotations";
    case Kind::kInPlace:
    case Kind::kFusionsInPlace: return "in-place";
    case Kind::kPlan: return "plan";
  }
  HLOV_UNREACHABLE();
}

std::vector<Obligation> ObligationsOf(const Trace& trace) { return ObligationLister(trace).List(); }

}  // namespace hlov
