#include "hlov/core/text/dump_steps.h"

#include <absl/strings/match.h>

#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

struct KnownPass {
  absl::string_view name;
  Invariants establishes;
};

// These keep floats bit for bit. Any other pass of XLA's is given the benefit of the doubt.
constexpr KnownPass kExactPasses[] = {
    {kCopyInsertionName, {Invariant::kSafeInPlace}},
    {kLayoutAssignmentName, {Invariant::kLaidOut}},
    {"call-inliner"},
    {"cse"},
    {"dce"},
    {"flatten-call-graph"},
    {"fusion"},
    {"fusion-wrapper"},
    {"scheduler"},
    {"simplify-conditional"},
    {"simplify-while-loops"},
    {"small-while-loop-hoisting"},
    {"tuple-simplifier"},
    {"while-loop-constant-sinking"},
    {"while-loop-invariant-code-motion"},
};

}  // namespace

void SetObligationsByName(Trace& trace) {
  // Once established, an invariant must hold to the end.
  Invariants established;
  const Module* before = trace.input.get();
  for (Trace::Step& step : trace.steps) {
    const KnownPass* known = absl::c_find_if(
        kExactPasses, [&](const KnownPass& each) { return each.name == step.pass; });
    const bool is_exact = known != std::end(kExactPasses);
    if (is_exact) established = established | known->establishes;
    // A dump may also start from a module that is already laid out.
    if (step.pass == "fusion" && !established.Has(Invariant::kLaidOut) &&
        VerifyLayouts(*before).ok())
      established = established | Invariants{Invariant::kLaidOut};
    step.must_hold = established;
    step.may_round = trace.from_xla && !is_exact;
    // XLA has many such passes: priority-fusion, multi_output_fusion, fusion-wrapper and so on.
    step.forms_fusions = absl::StrContains(step.pass, "fusion");
    before = step.module.get();
  }
}

}  // namespace hlov
