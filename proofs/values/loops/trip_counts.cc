#include "hlov/proofs/values/loops/trip_counts.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/values/claims.h"
#include "hlov/proofs/values/loops/counters.h"

namespace hlov::symbolic {
namespace {

bool Holds(const InductionVariableClaim& claim, const Counters& counters, TermTable& terms) {
  const Term* start = counters.initial()[claim.leaf];
  const auto number = [&](int64_t value) {
    return terms.Constant(Literal::OfInt(start->shape.type(), value));
  };
  if (!terms.Equal(start, number(claim.start))) return false;
  if (const Term* step = counters.StepOf(claim.leaf)) return terms.Equal(step, number(claim.step));
  return claim.step == 0 && absl::c_any_of(counters.invariant(), [&](const SlotClass& each) {
           return each.keeps_initial_value && absl::c_linear_search(each.slots, claim.leaf);
         });
}

}  // namespace

ProofStatus ProveAnnotationsOf(const Instruction& loop, const Terms& initial,
                               const LoopInvariant& invariant, SymbolicRun& run) {
  if (loop[attr::kBackendConfig].empty()) return ProofStatus::Success();
  Counters counters(loop, initial, invariant, run);
  const std::optional<int64_t> trips = AnnotatedTripCount(loop);
  if (trips && !counters.HasTripCount(*trips)) {
    return ProofStatus::Failure(
        absl::StrCat(Describe(loop), " could not be shown to take ", *trips, " trips"));
  }
  // FindUncheckableClaim reports a claim that cannot be read.
  const std::optional<InductionVariableClaim> variable =
      InductionVariableClaimOf(loop).value_or(std::nullopt);
  if (variable && !Holds(*variable, counters, run.terms())) {
    return ProofStatus::Failure(absl::StrCat("the counter of ", Describe(loop),
                                             " could not be shown to start at ", variable->start,
                                             " and step by ", variable->step));
  }
  return ProofStatus::Success();
}

}  // namespace hlov::symbolic
