// The part of SymbolicRun for loops.
//
// Slots that start equal are guessed to stay equal, and to keep their initial value. One symbolic
// trip from a state that satisfies the guesses shows which of them fail; those are dropped, until
// the rest hold together (Houdini). Over two loops, the guesses that remain must make the
// conditions equal. Then both loops take the same number of trips, and end with those equalities.
#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

// Each one costs an induction. A pass keeps names or order, so the right one comes early.
constexpr int kMaxLoopsTried = 6;
constexpr size_t kMaxGroupsCompared = 64;

Terms Part(const Terms& terms, size_t first, size_t count) {
  return {terms.begin() + static_cast<ptrdiff_t>(first),
          terms.begin() + static_cast<ptrdiff_t>(first + count)};
}

}  // namespace

bool SymbolicRun::SlotsEqual(const Term* a, const Term* b) {
  return options_.solves_for_slots ? terms_.Equal(a, b) : a == b;
}

std::vector<std::vector<int>> SymbolicRun::GroupEqual(const std::vector<int>& slots,
                                                      const Terms& values) {
  std::vector<std::vector<int>> groups;
  absl::flat_hash_map<const Term*, size_t> group_of;
  for (const int slot : slots) {
    const auto [known, is_new] = group_of.try_emplace(values[slot], groups.size());
    for (size_t i = 0; is_new && i < std::min(groups.size(), kMaxGroupsCompared) &&
                       known->second == groups.size();
         ++i) {
      if (SlotsEqual(values[groups[i][0]], values[slot])) known->second = i;
    }
    if (known->second == groups.size()) groups.emplace_back();
    groups[known->second].push_back(slot);
  }
  return groups;
}

// The most general state in which the equalities hold.
Terms SymbolicRun::StateOf(const Induction& induction, size_t slot_count) {
  Terms state(slot_count);
  for (const SlotClass& equal : induction.classes) {
    const Term* value = equal.invariant ? equal.initial : terms_.NewVariable(equal.initial->shape);
    for (const int slot : equal.slots) state[slot] = value;
  }
  return state;
}

// Runs the condition or the body of each loop on its part of `state`, and lists their results.
Terms SymbolicRun::RunTrips(absl::Span<const Instruction* const> loops, int callee,
                            const Terms& state, const Place& place, Scope& scope) {
  const Instruction& original = *loops[0];
  Place inside{.original = true, .scope = &scope, .path = place.path};
  if (place.frame && loops.size() == 2)
    inside.frame = place.frame->Enter(original, callee, /*original=*/true);
  if (inside.frame && !options_.matcher->MayLookInto(*inside.frame)) inside.frame = nullptr;
  const size_t slots = original.shape.leaf_count();
  Terms results = TermsOf(Run(*original.callees[callee], ValuesOf(Part(state, 0, slots)), inside));
  if (loops.size() == 1) return results;

  const Computation& computation = *loops[1]->callees[callee];
  inside.original = false;
  Terms others =
      TermsOf(Run(computation, ValuesOf(Part(state, slots, state.size() - slots)), inside));
  const bool namesakes =
      original.name == loops[1]->name || original.body()->name() == loops[1]->body()->name();
  if (inside.frame && namesakes && original.shape.Compatible(loops[1]->shape))
    others = options_.matcher->MatchResults(*inside.frame, computation, results, others);
  absl::c_copy(others, std::back_inserter(results));
  return results;
}

// `loops` is the original's, and then perhaps the result's. `initial` lists their slots in turn.
SymbolicRun::Induction SymbolicRun::Induct(absl::Span<const Instruction* const> loops,
                                           const Terms& initial, const Place& place) {
  std::vector<SlotClass> guesses = {
      {std::vector<int>(initial.size()), nullptr, /*invariant=*/true}};
  absl::c_iota(guesses[0].slots, 0);
  // A guess that failed in an earlier round of the loop around these will fail again.
  const bool is_deep_pair = loops.size() == 2 && nests_.IsDeep(*loops[0]);
  if (is_deep_pair && survivors_.contains({loops[0], loops[1]}))
    guesses = survivors_[{loops[0], loops[1]}];
  Induction induction;
  for (const SlotClass& guess : guesses) {
    for (std::vector<int>& slots : GroupEqual(guess.slots, initial)) {
      const Term* value = initial[slots[0]];
      induction.classes.push_back({std::move(slots), value, guess.invariant});
    }
  }
  // What the matcher learns in one round holds only for that round's state.
  Matcher* matcher = options_.matcher;
  const Matcher::Mark start = matcher ? matcher->mark() : Matcher::Mark{};
  while (true) {
    if (matcher) matcher->RollBack(start);
    const Terms state = StateOf(induction, initial.size());
    // The body runs only after the condition has, but not the other way around.
    Scope test{place.scope};
    Scope trip{&test};
    const Terms conditions = RunTrips(loops, /*callee=*/0, state, place, test);
    const Terms next = RunTrips(loops, /*callee=*/1, state, place, trip);

    std::vector<SlotClass> refined;
    bool held = true;
    for (const SlotClass& equal : induction.classes) {
      const std::vector<std::vector<int>> groups = GroupEqual(equal.slots, next);
      for (const std::vector<int>& group : groups) {
        refined.push_back(
            {group, equal.initial, equal.invariant && SlotsEqual(next[group[0]], equal.initial)});
        held &= groups.size() == 1 && refined.back().invariant == equal.invariant;
      }
    }
    induction.classes = std::move(refined);
    if (loops.size() == 2 && !terms_.Equal(conditions[0], conditions[1])) {
      return {{},
              absl::StrCat("the condition of ", Describe(*loops[1]),
                           " could not be shown to be that of ", loops[0]->name)};
    }
    if (instructions_run_ > instruction_budget_) return {{}, "the budget ran out"};
    if (!held) continue;
    if (is_deep_pair) survivors_[{loops[0], loops[1]}] = induction.classes;
    if (loops.size() == 2) {
      RequireEffectsMatched(test);
      RequireEffectsMatched(trip);
    }
    induction.failure = test.failure.empty() ? trip.failure : test.failure;
    return induction;
  }
}

std::optional<Terms> SymbolicRun::Unroll(const Instruction& loop, const Terms& initial,
                                         const Place& place) {
  if (options_.unroll < 0 || HasEffects(loop) || nests_.IsDeep(loop)) return std::nullopt;
  const auto run = [&](const Place& where) -> std::optional<Terms> {
    // The condition runs twice, so a name in it stands for no one value.
    Place in_condition = where;
    in_condition.frame = nullptr;
    Values state = ValuesOf(initial);
    for (int trips = 0;; ++trips) {
      const Term* more = Run(*loop.condition(), state, in_condition)[0].term;
      if (more->kind != Term::Kind::kConstant) return std::nullopt;
      if (more->value.Int(0) == 0) return TermsOf(state);
      if (trips == options_.unroll) return std::nullopt;
      state = Run(*loop.body(), state, Inside(where, loop, 1, where.history));
    }
  };
  // A trial first, so that a loop which goes on leaves no records behind.
  Scope trial;
  if (!run({/*original=*/true, &trial})) return std::nullopt;
  std::optional<Terms> results = run(place);
  if (!results)
    place.scope->Fail(absl::StrCat("the unrolling of ", Describe(loop), " did not repeat"));
  return results;
}

bool SymbolicRun::ProveCounter(const Instruction& loop, const Terms& initial,
                               const Induction& induction, const CounterClaim& claim) {
  Scope scope;
  const Terms state = StateOf(induction, initial.size());
  const Terms next =
      TermsOf(Run(*loop.body(), ValuesOf(state), {.original = true, .scope = &scope}));
  const Shape& shape = state[claim.leaf]->shape;
  const auto number = [&](int64_t value) {
    return terms_.Constant(Literal::OfInt(shape.type(), value));
  };
  return terms_.Equal(initial[claim.leaf], number(claim.start)) &&
         terms_.Equal(next[claim.leaf], terms_.Synthesize(Opcode::kAdd, shape,
                                                          {state[claim.leaf], number(claim.step)}));
}

// The counter is `start + step * t` on trip t, so the condition can be decided for all trips at
// once.
bool SymbolicRun::ProveTripCount(const Instruction& loop, const Terms& initial,
                                 const Induction& induction, int64_t count) {
  Scope scope;
  const Place place{/*original=*/true, &scope};
  const auto condition = [&](const Terms& state) {
    return Run(*loop.condition(), ValuesOf(state), place)[0].term;
  };
  const Term* yes = terms_.Constant(Literal::OfInt(ElementType::kPred, 1));
  const Term* no = terms_.Constant(Literal::OfInt(ElementType::kPred, 0));
  if (count <= 0) return count == 0 && terms_.Equal(condition(initial), no);

  const Terms state = StateOf(induction, initial.size());
  const Terms next = TermsOf(Run(*loop.body(), ValuesOf(state), place));
  const Terms second = TermsOf(Run(*loop.body(), ValuesOf(initial), place));
  const Term* trip = terms_.NewVariable(Shape::Scalar(ElementType::kU64));
  const Term* last = terms_.Constant(Literal::OfInt(ElementType::kU64, count));
  Terms on_trip = state;
  Terms at_end = state;
  for (size_t slot = 0; slot < state.size(); ++slot) {
    const Shape& shape = state[slot]->shape;
    if (!shape.is_scalar() || !shape.is_plain() || !IsInteger(shape.type())) continue;
    const Term* step = terms_.Synthesize(Opcode::kSubtract, shape, {second[slot], initial[slot]});
    if (step->kind != Term::Kind::kConstant ||
        !terms_.Equal(next[slot], terms_.Synthesize(Opcode::kAdd, shape, {state[slot], step})))
      continue;
    const auto after = [&](const Term* trips) {
      const Term* distance = terms_.Synthesize(
          Opcode::kMultiply, shape, {step, terms_.Synthesize(Opcode::kConvert, shape, {trips})});
      return terms_.Synthesize(Opcode::kAdd, shape, {initial[slot], distance});
    };
    on_trip[slot] = after(trip);
    at_end[slot] = after(last);
  }
  const Term* past = terms_.Synthesize(Opcode::kCompare, yes->shape, {trip, last},
                                       {{attr::kDirection, Direction::kGe}});
  return terms_.Equal(condition(at_end), no) &&
         terms_.Equal(terms_.Synthesize(Opcode::kOr, yes->shape, {past, condition(on_trip)}), yes);
}

SymbolicRun::Induction SymbolicRun::InductAlone(const Instruction& loop, const Terms& initial,
                                                const Place& place) {
  if (!nests_.IsDeep(loop) || HasEffects(loop)) return Induct({&loop}, initial, place);
  if (!summaries_.contains(&loop)) {
    Terms anything;
    for (const Term* slot : initial) anything.push_back(terms_.NewVariable(slot->shape));
    Scope scope;
    Induction summary = Induct({&loop}, anything, {.original = true, .scope = &scope});
    summaries_[&loop] = std::move(summary);
  }
  Induction induction = summaries_[&loop];
  for (SlotClass& equal : induction.classes) equal.initial = initial[equal.slots[0]];
  return induction;
}

void SymbolicRun::ProveClaims(const Instruction& loop, const Terms& initial, const Induction& alone,
                              Scope& scope) {
  const std::optional<int64_t> trips = AnnotatedTripCount(loop);
  if (trips && !ProveTripCount(loop, initial, alone, *trips))
    scope.Fail(absl::StrCat(Describe(loop), " could not be shown to take ", *trips, " trips"));
  const std::optional<CounterClaim> counter = CounterClaimOf(loop).value_or(std::nullopt);
  if (counter && !ProveCounter(loop, initial, alone, *counter)) {
    scope.Fail(absl::StrCat("the counter of ", Describe(loop), " could not be shown to start at ",
                            counter->start, " and step by ", counter->step));
  }
}

Terms SymbolicRun::RecordLoop(const Instruction& loop, const Terms& initial, const Place& place,
                              History& history) {
  const Induction alone = InductAlone(loop, initial, place);
  if (!alone.failure.empty()) place.scope->Fail(alone.failure);
  if (options_.prove_annotations && alone.failure.empty()) {
    // These proofs run the body again, whose own claims are settled.
    options_.prove_annotations = false;
    ProveClaims(loop, initial, alone, *place.scope);
    options_.prove_annotations = true;
  }
  // Without effects, the final state is a function of the initial one.
  const bool effects = HasEffects(loop);
  const std::string name =
      absl::StrCat("loop ", StructureOf(*loop.condition()), " ", StructureOf(*loop.body()));
  const Terms ends =
      terms_.OpaqueLeaves(name, loop.shape, effects ? Terms{terms_.NewVariable(Shape())} : initial,
                          effects ? nullptr : &loop);
  Terms results = ends;
  for (const SlotClass& equal : alone.classes) {
    for (const int slot : equal.slots)
      results[slot] = equal.invariant ? equal.initial : ends[equal.slots[0]];
  }
  Record& record = place.scope->records.emplace_back(Record{&loop, place.path, initial, results});
  if (effects) NoteEffect(record, history);
  return results;
}

// The final state of a loop without effects, as a function of the initial one.
Terms SymbolicRun::EndsOfUnmatchedLoop(const Instruction& loop, const Terms& initial) {
  Scope scope;
  History history;
  return RecordLoop(loop, initial, {.original = true, .scope = &scope}, history);
}

Terms SymbolicRun::MatchLoop(const Instruction& loop, const Terms& initial, const Place& place,
                             History& history) {
  const bool effects = HasEffects(loop);
  Terms results(initial.size());
  Matcher* matcher = options_.matcher;
  Record* best = nullptr;
  int64_t best_unknowns = 0;
  std::string failure;
  int tried = 0;
  for (Record* record : Candidates(loop, place, /*with_outer_scopes=*/!effects)) {
    if (!record->name.empty() || (record->number >= 0) != effects ||
        !MayStandFor(loop, *record, place, history))
      continue;
    const bool is_same_loop =
        !effects && record->arguments == initial &&
        StructureOf(*record->op->condition()) == StructureOf(*loop.condition()) &&
        StructureOf(*record->op->body()) == StructureOf(*loop.body());
    if (is_same_loop) {
      record->matched = true;
      return record->results;
    }
    if (++tried > kMaxLoopsTried) break;
    Terms both = record->arguments;
    absl::c_copy(initial, std::back_inserter(both));
    const Matcher::Mark start = matcher ? matcher->mark() : Matcher::Mark{};
    const Induction pair = Induct({record->op, &loop}, both, place);
    if (failure.empty()) failure = pair.failure;
    if (matcher && !pair.failure.empty()) matcher->RollBack(start);
    if (!pair.failure.empty()) continue;

    const auto first = static_cast<int>(record->arguments.size());
    int64_t unknowns = 0;
    for (const SlotClass& equal : pair.classes) {
      const Term* value = equal.slots[0] < first ? record->results[equal.slots[0]]
                          : equal.invariant      ? equal.initial
                                                 : nullptr;
      for (const int slot : equal.slots) {
        unknowns += slot >= first && !value ? 1 : 0;
        if (slot >= first && !results[slot - first]) results[slot - first] = value;
      }
    }
    if (!best || unknowns < best_unknowns)
      std::tie(best, best_unknowns) = std::pair(record, unknowns);
    // What a loop with effects returns holds only for the one that it stands for.
    if (effects || unknowns == 0) break;
  }
  if (matcher && !effects && (!best || absl::c_linear_search(results, nullptr))) {
    // A region can run the loop, which also tests that it ends.
    const Terms ends = EndsOfUnmatchedLoop(loop, initial);
    if (!best) matcher->NoteUnmatchedLoop(loop);
    for (size_t slot = 0; slot < results.size(); ++slot) {
      if (!results[slot]) results[slot] = ends[slot];
    }
    if (!best) return results;
  }
  if (!best) {
    place.scope->Fail(failure.empty() ? absl::StrCat("the original runs no loop where ",
                                                     Describe(loop), " runs, so it may not end")
                                      : failure);
  } else {
    best->matched = true;
    if (effects) NoteEffect(*best, history);
  }
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (!results[slot]) results[slot] = terms_.NewVariable(initial[slot]->shape);
  }
  return results;
}

Terms SymbolicRun::RunLoop(const Instruction& loop, const Terms& initial, const Place& place,
                           History& history) {
  if (std::optional<Terms> results = Unroll(loop, initial, place)) return *std::move(results);
  return place.original ? RecordLoop(loop, initial, place, history)
                        : MatchLoop(loop, initial, place, history);
}

}  // namespace hlov
