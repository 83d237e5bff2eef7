#include "hlov/proofs/values/loops/alignment.h"

namespace hlov::symbolic {
namespace {

// The most trips of one loop in a round, or left over after the last.
constexpr int64_t kMaxTripsInARow = 16;

// How the trips of one loop are divided.
struct Share {
  int64_t peeled;
  int64_t per_round;
  int64_t left_over;
};

struct Schedule {
  Share original;
  Share result;
  int64_t rounds;
};

std::vector<Schedule> SchedulesFor(int64_t original_trips, int64_t result_trips) {
  constexpr std::pair<int, int> kPeeled[] = {{0, 0}, {1, 0}, {0, 1}, {2, 0}, {0, 2}};
  std::vector<Schedule> schedules;
  for (const auto& [of_original, of_result] : kPeeled) {
    const int64_t a = original_trips - of_original;
    const int64_t b = result_trips - of_result;
    const int64_t rounds = std::min(a, b);
    if (rounds <= 0) continue;
    const Schedule schedule = {
        .original = {.peeled = of_original, .per_round = a / rounds, .left_over = a % rounds},
        .result = {.peeled = of_result, .per_round = b / rounds, .left_over = b % rounds},
        .rounds = rounds};
    const int64_t longer = std::max(a, b);
    if (longer / rounds <= kMaxTripsInARow && longer % rounds <= kMaxTripsInARow)
      schedules.push_back(schedule);
  }
  return schedules;
}

Terms Concatenated(Terms first, const Terms& second) {
  absl::c_copy(second, std::back_inserter(first));
  return first;
}

class Aligner {
 public:
  Aligner(const CountedLoop& original, const Terms& original_final, const CountedLoop& result,
          const Context& context, Induction& induction, SymbolicRun& run)
      : original_(original.counters),
        original_final_(original_final),
        result_(result.counters),
        context_(context),
        induction_(induction),
        run_(run),
        terms_(run.terms()) {}

  // Trip for trip, for any number of them.
  std::optional<Terms> InLockstep() {
    const Term* trips = terms_.NewVariable(Shape::Scalar(ElementType::kU64));
    const InductionResult proof = induction_.ProveLockstep(
        original_.loop(), original_.initial(), result_.loop(), result_.initial(), context_,
        {.counters = Concatenated(original_.After(trips), result_.After(trips)),
         .exits = Lockstep::Exits::kEqualAfterATrip,
         .ignores_dimensions = true});
    if (!proof.status.is_proved()) return std::nullopt;
    return FinalStateInLockstep(proof.invariant, original_final_, result_.initial(), terms_);
  }

  std::optional<Terms> ByBestSchedule(const std::vector<Schedule>& schedules) {
    std::optional<Outcome> best;
    for (const Schedule& schedule : schedules) {
      std::optional<Outcome> outcome = Follow(schedule);
      if (outcome && (!best || outcome->unknown_slots < best->unknown_slots))
        best = std::move(outcome);
      if (best && best->unknown_slots == 0) break;
    }
    if (!best) return std::nullopt;
    for (size_t slot = 0; slot < best->derived_final.size(); ++slot) {
      const Term* derived = best->derived_final[slot];
      if (!derived->is_ground && derived->kind != Term::Kind::kVariable)
        terms_.Identify(derived, original_final_[slot]);
    }
    return best->final_state;
  }

 private:
  struct Outcome {
    Terms final_state;
    int64_t unknown_slots = 0;
    // If the original has trips left over, its final state in terms of that after the last round.
    Terms derived_final;
  };

  std::optional<Outcome> Follow(const Schedule& schedule) {
    // For the loops inside the trips that are outside the rounds.
    Scope scope(context_.scope);
    const Terms original_start = Advance(original_, original_.initial(), schedule.original.peeled,
                                         StepSide::kOriginal, scope);
    const Terms result_start =
        Advance(result_, result_.initial(), schedule.result.peeled, StepSide::kResult, scope);
    const Term* round = terms_.NewTripVariable(schedule.rounds);
    const InductionResult proof = induction_.ProveLockstep(
        original_.loop(), original_start, result_.loop(), result_start, context_,
        {.original_trips = schedule.original.per_round,
         .result_trips = schedule.result.per_round,
         .counters = Concatenated(CountersAt(original_, schedule.original, round),
                                  CountersAt(result_, schedule.result, round)),
         .exits = Lockstep::Exits::kKnown,
         .ignores_dimensions = true});
    if (!proof.status.is_proved()) return std::nullopt;

    Outcome outcome;
    const Term* all_rounds = Number(schedule.rounds);
    Terms original_state = original_final_;
    if (schedule.original.left_over > 0) {
      original_state = CountersAt(original_, schedule.original, all_rounds);
      FillUnknownSlots(original_state, WithDimensionsOf(MostGeneralState(proof.invariant, terms_),
                                                        original_start, terms_));
      outcome.derived_final = Advance(original_, original_state, schedule.original.left_over,
                                      StepSide::kOriginal, scope);
    }
    outcome.final_state = CountersAt(result_, schedule.result, all_rounds);
    FillUnknownSlots(outcome.final_state,
                     FinalStateInLockstep(proof.invariant, original_state, result_start, terms_));
    outcome.unknown_slots = absl::c_count(outcome.final_state, nullptr);
    if (schedule.result.left_over > 0) {
      FillWithVariables(outcome.final_state, result_start, terms_);
      outcome.final_state = Advance(result_, outcome.final_state, schedule.result.left_over,
                                    StepSide::kResult, scope);
    }
    if (!scope.status().is_proved()) return std::nullopt;
    return outcome;
  }

  Terms Advance(const Counters& counters, Terms state, int64_t trips, StepSide side, Scope& scope) {
    for (int64_t trip = 0; trip < trips; ++trip)
      state = run_.Execute(*counters.loop().body(), state,
                           {.side = side, .scope = &scope, .path = context_.path});
    return state;
  }

  // At the start of a round.
  Terms CountersAt(const Counters& counters, const Share& share, const Term* round) {
    const Term* in_rounds =
        terms_.Synthesize(Opcode::kMultiply, round->shape, {round, Number(share.per_round)});
    return counters.After(
        terms_.Synthesize(Opcode::kAdd, round->shape, {in_rounds, Number(share.peeled)}));
  }

  const Term* Number(int64_t value) {
    return terms_.Constant(Literal::OfInt(ElementType::kS64, value));
  }

  const Counters& original_;
  const Terms& original_final_;
  const Counters& result_;
  const Context& context_;
  Induction& induction_;
  SymbolicRun& run_;
  TermTable& terms_;
};

}  // namespace

std::optional<Terms> AlignLoops(const CountedLoop& original, const Terms& original_final,
                                const CountedLoop& result, const Context& context,
                                Induction& induction, SymbolicRun& run) {
  Aligner aligner(original, original_final, result, context, induction, run);
  if (!original.trip_count || !result.trip_count) return aligner.InLockstep();
  return aligner.ByBestSchedule(SchedulesFor(*original.trip_count, *result.trip_count));
}

}  // namespace hlov::symbolic
