#include "hlov/proofs/check.h"

#include <absl/strings/match.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/buffers.h"
#include "hlov/proofs/equivalence.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

// Callers rely on the layouts that were set, and on which arguments are donated.
absl::Status CheckInterfaceKept(const Module& before, const Module& after) {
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
  return before.input_output_aliases == after.input_output_aliases
             ? absl::OkStatus()
             : Invalid("input_output_alias has changed");
}

// Any other pass of XLA's is given the benefit of the doubt.
bool KeepsFloatsBitForBit(absl::string_view pass) {
  constexpr absl::string_view kExact[] = {kCopyInsertionStep,
                                          kFusionStep,
                                          kLayoutAssignmentStep,
                                          "call-inliner",
                                          "cse",
                                          "dce",
                                          "flatten-call-graph",
                                          "fusion-wrapper",
                                          "scheduler",
                                          "simplify-conditional",
                                          "simplify-while-loops",
                                          "small-while-loop-hoisting",
                                          "tuple-simplifier",
                                          "while-loop-constant-sinking",
                                          "while-loop-invariant-code-motion"};
  return absl::c_linear_search(kExact, pass);
}

}  // namespace

Verdict CheckReport::verdict() const {
  Verdict weakest = Verdict::kProved;
  for (const CheckedStep& step : steps) weakest = std::max(weakest, step.judgement.verdict);
  return weakest;
}

const CheckedStep* CheckReport::culprit() const {
  const auto first = absl::c_find_if(
      steps, [](const CheckedStep& step) { return step.judgement.verdict == Verdict::kRefuted; });
  return first == steps.end() ? nullptr : &*first;
}

CheckReport CheckTrace(const Trace& trace, const CheckOptions& options) {
  CheckReport report;
  Samples samples(*trace.input, options);
  const std::optional<Judgement> given = CheckAnnotations(*trace.input, options, samples);
  if (given) report.steps.push_back({"input", "annotations", /*changed=*/false, *given});

  const Module* before = trace.input.get();
  bool laid_out = false;
  std::optional<Judgement> in_place;
  for (const Trace::Step& step : trace.steps) {
    const Module& after = *step.module;
    const bool changed = &after != before;
    const auto add = [&](const char* property, Judgement judgement) {
      report.steps.push_back({step.pass, property, changed, std::move(judgement)});
    };
    // A trace may also start from a module that is already laid out.
    laid_out |= step.pass == kLayoutAssignmentStep ||
                (step.pass == kFusionStep && VerifyLayouts(*before).ok());
    absl::Status valid = changed ? Verify(after) : absl::OkStatus();
    if (valid.ok() && !trace.from_xla) valid = CheckInterfaceKept(*trace.input, after);
    if (valid.ok() && !trace.from_xla && laid_out &&
        (changed || step.pass == kLayoutAssignmentStep))
      valid = VerifyLayouts(after);
    CheckOptions own = options;
    own.may_round = trace.from_xla && !KeepsFloatsBitForBit(step.pass);
    const absl::StatusOr<Judgement> same = !valid.ok() ? valid
                                           : changed
                                               ? CheckEquivalence(*before, after, own, samples)
                                               : absl::StatusOr<Judgement>(Judgement{});
    if (!same.ok()) {
      // XLA may have reasons that hlov does not know of.
      add("equivalence",
          {trace.from_xla ? Verdict::kUnknown : Verdict::kRefuted,
           absl::StrCat("the module is no longer valid: ", same.status().message())});
      return report;
    }
    add("equivalence", *same);

    if (in_place || step.pass == kCopyInsertionStep) {
      if (!in_place || changed) in_place = CheckBuffers(after, nullptr, options, samples);
      add("in-place", *in_place);
    } else if (changed && laid_out && absl::StrContains(step.pass, kFusionStep)) {
      if (std::optional<Judgement> fusions = CheckFusionsInPlace(*before, after, options))
        add("in-place", *std::move(fusions));
    }
    if (std::optional<Judgement> annotations =
            changed ? CheckAnnotations(after, options, samples) : std::nullopt) {
      add("annotations", *std::move(annotations));
    }
    before = &after;
  }
  if (trace.plan) {
    report.steps.push_back({std::string(kBufferAssignmentStep), "plan", /*changed=*/true,
                            CheckBuffers(*before, &*trace.plan, options, samples)});
  }
  if (!trace.unreadable.empty())
    report.steps.push_back(
        {"the rest", "equivalence", /*changed=*/true, {Verdict::kUnknown, trace.unreadable}});
  return report;
}

}  // namespace hlov
