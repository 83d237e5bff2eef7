#include "hlov/proofs/values/terms/trip_counts.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/values/claims.h"

namespace hlov::symbolic {
namespace {

class AnnotationProver {
 public:
  AnnotationProver(const Instruction& loop, const Terms& initial, const LoopInvariant& invariant,
                   SymbolicRun& run)
      : loop_(loop), initial_(initial), invariant_(invariant), run_(run), terms_(run.terms()) {}

  bool ProveTripCount(int64_t count) {
    const Term* yes = Scalar(ElementType::kPred, 1);
    const Term* no = Scalar(ElementType::kPred, 0);
    if (count < 0) return false;
    if (count == 0) return terms_.Equal(Condition(initial_), no);

    const Terms state = MostGeneralState(invariant_, terms_);
    const Terms next_state = Body(state);
    const Terms after_first_trip = Body(initial_);
    const Term* any_trip = terms_.NewVariable(Shape::Scalar(ElementType::kU64));
    const Term* all_trips = Scalar(ElementType::kU64, count);
    Terms after_any_trip = state;
    Terms after_all_trips = state;
    for (size_t slot = 0; slot < state.size(); ++slot) {
      const Shape& shape = state[slot]->shape;
      if (!shape.is_scalar() || !shape.is_plain() || !IsInteger(shape.type())) continue;
      // The first trip suggests the step, and the general one must bear it out.
      const Term* step =
          terms_.Synthesize(Opcode::kSubtract, shape, {after_first_trip[slot], initial_[slot]});
      if (step->kind != Term::Kind::kConstant) continue;
      if (!terms_.Equal(next_state[slot], Sum(state[slot], step))) continue;
      after_any_trip[slot] = ClosedForm(initial_[slot], step, any_trip);
      after_all_trips[slot] = ClosedForm(initial_[slot], step, all_trips);
    }

    const Term* is_past_end = terms_.Synthesize(Opcode::kCompare, yes->shape, {any_trip, all_trips},
                                                {{attr::kDirection, Direction::kGe}});
    if (!terms_.Equal(Condition(after_all_trips), no)) return false;
    const Term* goes_on_until_end =
        terms_.Synthesize(Opcode::kOr, yes->shape, {is_past_end, Condition(after_any_trip)});
    return terms_.Equal(goes_on_until_end, yes);
  }

  bool ProveInductionVariable(const InductionVariableClaim& claim) {
    const Terms state = MostGeneralState(invariant_, terms_);
    const Terms next_state = Body(state);
    const ElementType type = state[claim.leaf]->shape.type();
    if (!terms_.Equal(initial_[claim.leaf], Scalar(type, claim.start))) return false;
    return terms_.Equal(next_state[claim.leaf], Sum(state[claim.leaf], Scalar(type, claim.step)));
  }

 private:
  const Term* Condition(const Terms& state) {
    return run_.Execute(*loop_.condition(), state, Context::Detached(scratch_))[0];
  }
  Terms Body(const Terms& state) {
    return run_.Execute(*loop_.body(), state, Context::Detached(scratch_));
  }

  const Term* Scalar(ElementType type, int64_t value) {
    return terms_.Constant(Literal::OfInt(type, value));
  }
  const Term* Sum(const Term* a, const Term* b) {
    return terms_.Synthesize(Opcode::kAdd, a->shape, {a, b});
  }
  // start + step * trips, in the type of `start`.
  const Term* ClosedForm(const Term* start, const Term* step, const Term* trips) {
    const Term* narrowed = terms_.Synthesize(Opcode::kConvert, start->shape, {trips});
    return Sum(start, terms_.Synthesize(Opcode::kMultiply, start->shape, {step, narrowed}));
  }

  const Instruction& loop_;
  const Terms& initial_;
  const LoopInvariant& invariant_;
  SymbolicRun& run_;
  TermTable& terms_;
  Scope scratch_;
};

}  // namespace

ProofStatus ProveAnnotationsOf(const Instruction& loop, const Terms& initial,
                               const LoopInvariant& invariant, SymbolicRun& run) {
  AnnotationProver prover(loop, initial, invariant, run);
  const std::optional<int64_t> trips = AnnotatedTripCount(loop);
  if (trips && !prover.ProveTripCount(*trips)) {
    return ProofStatus::Failure(
        absl::StrCat(Describe(loop), " could not be shown to take ", *trips, " trips"));
  }
  // FindUncheckableClaim reports a claim that cannot be read.
  const std::optional<InductionVariableClaim> variable =
      InductionVariableClaimOf(loop).value_or(std::nullopt);
  if (variable && !prover.ProveInductionVariable(*variable)) {
    return ProofStatus::Failure(absl::StrCat("the counter of ", Describe(loop),
                                             " could not be shown to start at ", variable->start,
                                             " and step by ", variable->step));
  }
  return ProofStatus::Success();
}

}  // namespace hlov::symbolic
