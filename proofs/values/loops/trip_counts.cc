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

// The trip count must have been proved.
ProofStatus ProveSliceClaimsIn(const Counters& counters, std::optional<int64_t> trip_count,
                               SymbolicRun& run) {
  if (trip_count == 0) return ProofStatus::Success();
  TermTable& terms = run.terms();
  const bool is_bounded = trip_count && *trip_count <= formulas::kMaxValue;
  const Term* trip = is_bounded ? terms.NewTripVariable(*trip_count)
                                : terms.NewVariable(Shape::Scalar(ElementType::kS64));
  Terms state = counters.After(trip);
  FillUnknownSlots(state, MostGeneralState(counters.invariant(), terms));
  Scope scope;
  run.Execute(*counters.loop().body(), state,
              {.side = StepSide::kOriginal, .scope = &scope, .trip = trip});
  return scope.status();
}

}  // namespace

ProofStatus ProveAnnotationsOf(const Instruction& loop, const Terms& initial,
                               const LoopInvariant& invariant, SymbolicRun& run) {
  if (loop[attr::kBackendConfig].empty() && run.slice_claims().empty())
    return ProofStatus::Success();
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
  if (run.slice_claims().empty()) return ProofStatus::Success();
  return ProveSliceClaimsIn(counters, trips ? trips : counters.FindTripCount(), run);
}

bool ProveSliceClaim(const Instruction& slice, const Terms& operands, const SliceClaim& claim,
                     const Term* trip, TermTable& terms) {
  const Shape scalar = Shape::Scalar(ElementType::kS64);
  const auto number = [&](int64_t value) {
    return terms.Constant(Literal::OfInt(scalar.type(), value));
  };
  const auto multiply_add = [&](const Term* a, int64_t factor, const Term* addend) {
    return terms.Synthesize(
        Opcode::kAdd, scalar,
        {terms.Synthesize(Opcode::kMultiply, scalar, {a, number(factor)}), addend});
  };
  const Shape& array = slice.operand_shape(0);
  const bool is_update = slice.Is(Opcode::kDynamicUpdateSlice);
  const Shape& window = is_update ? slice.operand_shape(1) : slice.shape;
  const Term* offset = number(0);
  for (int64_t d = 0; d < array.rank(); ++d) {
    const Term* start = operands[(is_update ? 2 : 1) + d];
    // A large u64 would turn negative, and clamp to the wrong end.
    const ElementType wide =
        IsUnsigned(start->shape.type()) ? ElementType::kU64 : ElementType::kS64;
    const auto bound = [&](int64_t value) { return terms.Constant(Literal::OfInt(wide, value)); };
    start = terms.Synthesize(Opcode::kConvert, Shape::Scalar(wide), {start});
    start = terms.Synthesize(Opcode::kClamp, start->shape,
                             {bound(0), start, bound(array.dimension(d) - window.dimension(d))});
    offset = multiply_add(terms.Synthesize(Opcode::kConvert, scalar, {start}),
                          array.strides()[d] * ByteWidth(array.type()), offset);
  }
  const Term* claimed = number(claim.offset);
  if (claim.stride) claimed = multiply_add(trip, *claim.stride, claimed);
  claimed =
      terms.Synthesize(Opcode::kClamp, scalar, {number(0), claimed, number(claim.greatest_offset)});
  return terms.MayStandFor(offset, claimed);
}

}  // namespace hlov::symbolic
