#include "hlov/proofs/values/loops/loops.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/values/loops/summaries.h"
#include "hlov/proofs/values/loops/trip_counts.h"

namespace hlov::symbolic {
namespace {

// Each one costs an induction. A pass keeps names or order, so the right one comes early.
constexpr int kMaxRecordsTried = 6;
constexpr int kBodyCallee = 1;
// The trips of nested loops multiply.
constexpr int kMaxUnrolledOuterTrips = 8;

int64_t CountUnknownSlots(const Terms& state) { return absl::c_count(state, nullptr); }

}  // namespace

Terms LoopExecutor::Execute(const Instruction& loop, const Terms& initial, const Context& context,
                            EffectSet& preceding) {
  if (std::optional<Terms> unrolled = TryUnrolling(loop, initial, context))
    return *std::move(unrolled);
  if (context.side == StepSide::kOriginal) return RecordLoop(loop, initial, context, preceding);
  return MatchLoop(loop, initial, context, preceding);
}

std::optional<Terms> LoopExecutor::TryUnrolling(const Instruction& loop, const Terms& initial,
                                                const Context& context) {
  if (!run_.options().max_unrolled_trips) return std::nullopt;
  if (run_.HasEffects(loop) || nests_.IsDeep(loop)) return std::nullopt;
  // A trial first, so that a loop which goes on leaves no records of its inner loops behind.
  Scope scratch;
  if (!Unroll(loop, initial, Context::Detached(scratch))) return std::nullopt;
  std::optional<Terms> final_state = Unroll(loop, initial, context);
  if (!final_state)
    context.scope->Fail(absl::StrCat("the unrolling of ", Describe(loop), " did not repeat"));
  return final_state;
}

// This is no bounded check: it gives a state only if the condition is the constant false there.
std::optional<Terms> LoopExecutor::Unroll(const Instruction& loop, const Terms& initial,
                                          const Context& context) {
  // The condition runs more than once, so to the matcher a name in it stands for no one value.
  Context in_condition = context;
  in_condition.frame = nullptr;
  int max_trips = *run_.options().max_unrolled_trips;
  if (nests_.HasInnerLoop(loop)) max_trips = std::min(max_trips, kMaxUnrolledOuterTrips);
  Terms state = initial;
  for (int trips = 0;; ++trips) {
    const Term* goes_on = run_.Execute(*loop.condition(), state, in_condition)[0];
    if (goes_on->kind != Term::Kind::kConstant) return std::nullopt;
    if (goes_on->value.Int(0) == 0) return state;
    if (trips == max_trips) return std::nullopt;
    const Context in_body = context.ForCallee(loop, kBodyCallee, context.preceding_effects);
    state = run_.Execute(*loop.body(), state, in_body);
  }
}

Terms LoopExecutor::RecordLoop(const Instruction& loop, const Terms& initial,
                               const Context& context, EffectSet& preceding) {
  Scope& scope = *context.scope;
  const InductionResult induction = induction_.FindInvariant(loop, initial, context);
  if (!induction.status.is_proved()) {
    scope.Fail(induction.status.reason());
  } else if (proves_annotations_) {
    // This executes the body again. The induction has proved the annotations of the loops in it.
    proves_annotations_ = false;
    const ProofStatus annotations = ProveAnnotationsOf(loop, initial, induction.invariant, run_);
    proves_annotations_ = true;
    if (!annotations.is_proved()) scope.Fail(annotations.reason());
  }

  const Terms uninterpreted = terms_.LeavesOf(WholeFinalState(loop, initial), loop.shape);
  Terms final_state = uninterpreted;
  for (const SlotClass& each : induction.invariant) {
    const Term* value = each.keeps_initial_value ? each.initial : uninterpreted[each.slots[0]];
    for (const int slot : each.slots) final_state[slot] = value;
  }
  if (const std::optional<CountedLoop> counted = Count(loop, initial)) {
    Terms known = FinalStateByCounting(*counted, StepSide::kOriginal);
    FillUnknownSlots(known, final_state);
    final_state = std::move(known);
  }
  scope.records().push_back(
      {.op = &loop, .path = context.path, .arguments = initial, .results = final_state});
  if (run_.HasEffects(loop)) run_.records().AddEffect(scope.records().back(), preceding);
  return final_state;
}

const Term* LoopExecutor::WholeFinalState(const Instruction& loop, const Terms& initial) {
  const std::string condition = run_.StructuralName(*loop.condition());
  const std::string body = run_.StructuralName(*loop.body());
  const std::string name = absl::StrCat("loop ", condition, " ", body);
  // Only without effects is the final state a function of the initial one.
  if (run_.HasEffects(loop)) return terms_.ApplyToWhole(name, loop.shape, {terms_.NewNonce()});
  return terms_.ApplyToWhole(name, loop.shape, initial, &loop);
}

Terms LoopExecutor::MatchLoop(const Instruction& loop, const Terms& initial, const Context& context,
                              EffectSet& preceding) {
  Pairing pairing = FindPairing(loop, initial, context, preceding);
  Terms& final_state = pairing.final_state;
  const bool is_complete = pairing.record && CountUnknownSlots(final_state) == 0;
  const bool ends_by_count = !is_complete && PairByCounting(loop, initial, context, pairing);

  // A region can hold a loop without effects, and test it by running it. So with a matcher, what is
  // not known gets the terms that it would have in the original, and the region checker is told of
  // a loop that is not known to end.
  Matcher* matcher = run_.options().matcher;
  const bool can_be_in_region = matcher && !run_.HasEffects(loop);
  if (can_be_in_region && (!pairing.record || CountUnknownSlots(final_state) > 0)) {
    Scope scratch;
    EffectSet no_effects;
    FillUnknownSlots(final_state,
                     RecordLoop(loop, initial, Context::Detached(scratch), no_effects));
  }

  if (pairing.record) {
    RecordBook::Match(*pairing.record, preceding);
  } else if (can_be_in_region) {
    matcher->NoteUnmatchedLoop(*WholeFinalState(loop, initial));
  } else if (!ends_by_count) {
    context.scope->Fail(pairing.first_failure.value_or(absl::StrCat(
        "the original runs no loop where ", Describe(loop), " runs, so it may not end")));
  }
  FillWithVariables(final_state, initial, terms_);
  return std::move(final_state);
}

LoopExecutor::Pairing LoopExecutor::FindPairing(const Instruction& loop, const Terms& initial,
                                                const Context& context,
                                                const EffectSet& preceding) {
  const bool has_effects = run_.HasEffects(loop);
  // A loop without effects may have been sunk into another loop: it ended outside, so it ends here.
  const RecordBook::Reach reach =
      has_effects ? RecordBook::Reach::kOwnScope : RecordBook::Reach::kOuterScopesToo;
  Matcher* matcher = run_.options().matcher;

  Pairing pairing{.final_state = Terms(initial.size(), nullptr)};
  int64_t fewest_unknown = 0;
  int tried = 0;
  for (Record* record : RecordBook::Candidates(loop, *context.scope, reach)) {
    if (record->signature || record->has_effects() != has_effects) continue;
    if (!run_.records().IsPlacedLike(*record, loop, context.path, preceding)) continue;
    if (!has_effects && IsIdentical(*record, loop, initial))
      return {.record = record, .final_state = record->results};
    if (tried == kMaxRecordsTried) break;
    ++tried;

    const Matcher::Checkpoint start = matcher ? matcher->checkpoint() : Matcher::Checkpoint{};
    const InductionResult lockstep =
        induction_.ProveLockstep(*record->op, record->arguments, loop, initial, context);
    if (!lockstep.status.is_proved()) {
      if (!pairing.first_failure) pairing.first_failure = lockstep.status.reason();
      if (matcher) matcher->RollBack(start);
      continue;
    }

    // Each lockstep is a proof of its own, so one loop may take its slots from several, as it does
    // when two loops have been fused.
    const Terms known = FinalStateInLockstep(lockstep.invariant, record->results, initial, terms_);
    FillUnknownSlots(pairing.final_state, known);
    const int64_t unknown = CountUnknownSlots(known);
    if (!pairing.record || unknown < fewest_unknown) {
      pairing.record = record;
      fewest_unknown = unknown;
    }
    // Not so with effects: what such a loop returns holds only for the one that it stands for.
    if (has_effects || unknown == 0) break;
  }
  return pairing;
}

bool LoopExecutor::PairByCounting(const Instruction& loop, const Terms& initial,
                                  const Context& context, Pairing& pairing) {
  const std::optional<CountedLoop> result = Count(loop, initial);
  if (!result) return false;
  bool ends = result->trip_count && !nests_.HasInnerLoop(loop);
  int tried = 0;
  for (Record* record :
       RecordBook::Candidates(loop, *context.scope, RecordBook::Reach::kOuterScopesToo)) {
    if (record->signature || record->has_effects()) continue;
    if (!run_.records().IsPlacedLike(*record, loop, context.path, EffectSet())) continue;
    if (tried == kMaxRecordsTried) break;
    ++tried;
    const std::optional<CountedLoop> original = Count(*record->op, record->arguments);
    if (!original) continue;
    const std::optional<Terms> known =
        AlignLoops(*original, record->results, *result, context, induction_, run_);
    if (!known) continue;
    ends = true;
    FillUnknownSlots(pairing.final_state, *known);
    if (CountUnknownSlots(pairing.final_state) == 0) return true;
  }
  FillUnknownSlots(pairing.final_state, FinalStateByCounting(*result, StepSide::kResult));
  return ends;
}

std::optional<CountedLoop> LoopExecutor::Count(const Instruction& loop, const Terms& initial) {
  if (!run_.options().counts_trips || is_counting_) return std::nullopt;
  if (run_.HasEffects(loop) || nests_.IsDeep(loop) || nests_.HasLoopInCondition(loop))
    return std::nullopt;
  is_counting_ = true;
  Scope scratch;
  const InductionResult alone = induction_.FindInvariant(loop, initial, Context::Detached(scratch));
  std::optional<CountedLoop> counted;
  if (alone.status.is_proved()) {
    counted.emplace(CountedLoop{.counters = Counters(loop, initial, alone.invariant, run_)});
    counted->trip_count = counted->counters.FindTripCount();
  }
  is_counting_ = false;
  return counted;
}

Terms LoopExecutor::FinalStateByCounting(const CountedLoop& loop, StepSide side) {
  const Counters& counters = loop.counters;
  Terms final_state(counters.initial().size(), nullptr);
  if (loop.trip_count) final_state = counters.After(*loop.trip_count);
  for (const SlotClass& each : counters.invariant()) {
    if (!each.keeps_initial_value) continue;
    for (const int slot : each.slots) final_state[slot] = each.initial;
  }
  if (loop.trip_count && !nests_.HasInnerLoop(counters.loop()))
    FillUnknownSlots(final_state, SummarizeArrays(counters, *loop.trip_count, side, run_));
  return final_state;
}

// The same instructions on the same terms need no induction.
bool LoopExecutor::IsIdentical(const Record& record, const Instruction& loop,
                               const Terms& initial) {
  const Instruction& original = *record.op;
  return record.arguments == initial &&
         run_.StructuralName(*original.condition()) == run_.StructuralName(*loop.condition()) &&
         run_.StructuralName(*original.body()) == run_.StructuralName(*loop.body());
}

}  // namespace hlov::symbolic
