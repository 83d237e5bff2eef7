#include "hlov/proofs/check/obligations.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/values/equivalence.h"

namespace hlov {
namespace {

// Callers rely on the layouts that were set.
absl::Status CheckEntryLayoutKept(const Module& before, const Module& after) {
  const auto all = [](const Module& module) {
    const EntryLayout layout = module.entry_layout();
    return Shape::Tuple({Shape::Tuple(layout.parameters), layout.result});
  };
  const Shape was = all(before);
  const Shape is = all(after);
  if (!was.Compatible(is) ||
      !absl::c_equal(was.leaves(), is.leaves(), [](const Shape& a, const Shape& b) {
        return !a.has_layout() || SameElementOrder(a, b);
      })) {
    return Invalid("the entry's parameters and result were ", was.ToString(), ", and are now ",
                   is.ToString());
  }
  return absl::OkStatus();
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
  return has_layouts && VerifyFusionLayouts(before).ok() ? VerifyFusionLayouts(after)
                                                         : absl::OkStatus();
}

class Lister {
 public:
  explicit Lister(const Trace& trace)
      : trace_(trace), before_(trace.input.get()), first_of_signature_(before_) {}

  std::vector<Obligation> List() {
    if (const absl::Status valid = Verify(*before_); !valid.ok()) {
      Settle("input", Verdict::kUnknown,
             absl::StrCat("the module is not valid: ", valid.message()));
      return std::move(list_);
    }
    if (HasAnnotations(*before_)) Add(Kind::kAnnotations, "input", *before_);
    for (const Trace::Step& step : trace_.steps) {
      if (!AddStep(step)) return std::move(list_);
      before_ = step.module.get();
      held_ = step.must_hold;
    }
    if (trace_.plan) {
      Add(Kind::kPlan, std::string(kBufferAssignmentStep), *before_).before = nullptr;
    }
    if (!trace_.unreadable.empty()) Settle("the rest", Verdict::kUnknown, trace_.unreadable);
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

  void Settle(const std::string& pass, Verdict verdict, std::string reason) {
    list_.push_back({.kind = Kind::kEquivalence,
                     .pass = pass,
                     .before = before_,
                     .settled = Judgement{verdict, std::move(reason)}});
  }

  absl::Status CheckWellFormed(const Trace::Step& step) const {
    const Module& after = *step.module;
    const bool laid_out = step.must_hold.Has(Invariant::kLaidOut);
    if (&after == before_ && laid_out == held_.Has(Invariant::kLaidOut)) return absl::OkStatus();
    HLOV_RETURN_IF_ERROR(Verify(after));
    return trace_.from_xla ? CheckXlaStep(*before_, after, laid_out)
                           : CheckOwnStep(*trace_.input, after, laid_out);
  }

  // False if nothing after this step can be checked.
  bool AddStep(const Trace::Step& step) {
    const Module& after = *step.module;
    const bool changed = &after != before_;
    if (const absl::Status valid = CheckWellFormed(step); !valid.ok()) {
      // The other errors are limits of hlov's.
      const bool is_fault = absl::IsInvalidArgument(valid) || !trace_.from_xla;
      Settle(step.pass, is_fault ? Verdict::kRefuted : Verdict::kUnknown,
             absl::StrCat("the module is no longer valid: ", valid.message()));
      // Any arguments show it.
      if (is_fault) list_.back().settled->witness = Arguments(*before_, {}, /*seed=*/0, {});
      return false;
    }
    if (const absl::Status same = changed ? CheckSameSignature(*before_, after) : absl::OkStatus();
        !same.ok()) {
      Settle(step.pass, Verdict::kUnknown, std::string(same.message()));
      first_of_signature_ = &after;
    } else {
      Obligation& equivalence = Add(Kind::kEquivalence, step.pass, after);
      equivalence.may_round = step.may_round;
      if (!changed) equivalence.settled = Proved();
    }

    if (step.must_hold.Has(Invariant::kSafeInPlace)) {
      Add(Kind::kInPlace, step.pass, after);
    } else if (changed && step.forms_fusions && step.must_hold.Has(Invariant::kLaidOut) &&
               HasNewUpdatingFusion(*before_, after)) {
      Add(Kind::kFusionsInPlace, step.pass, after);
    }
    if (changed && HasAnnotations(after)) Add(Kind::kAnnotations, step.pass, after);
    return true;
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

std::vector<Obligation> ObligationsOf(const Trace& trace) { return Lister(trace).List(); }

}  // namespace hlov
