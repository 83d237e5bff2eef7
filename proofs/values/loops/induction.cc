// induction.h has the algorithm, with its numbered steps and an example.
#include "hlov/proofs/values/loops/induction.h"

#include "hlov/core/ir/verifier.h"

namespace hlov::symbolic {
namespace {

// A slot is compared with this many groups, so that the work is not quadratic in the slots.
// Identical terms are grouped in any case.
constexpr size_t kMaxGroupsCompared = 64;

// True if the result's loop looks like the original's under its old name, with the same slots.
bool AreNamesakes(const Instruction& original, const Instruction& result) {
  const bool share_a_name =
      original.name == result.name || original.body()->name() == result.body()->name();
  return share_a_name && original.shape.Compatible(result.shape);
}

}  // namespace

Terms MostGeneralState(const LoopInvariant& invariant, TermTable& terms) {
  size_t slot_count = 0;
  for (const SlotClass& each : invariant) slot_count += each.slots.size();
  Terms state(slot_count);
  for (const SlotClass& each : invariant) {
    const Term* value =
        each.keeps_initial_value ? each.initial : terms.NewVariable(each.initial->shape);
    for (const int slot : each.slots) state[slot] = value;
  }
  return state;
}

void FillUnknownSlots(Terms& state, const Terms& from) {
  for (size_t slot = 0; slot < state.size(); ++slot) {
    if (!state[slot]) state[slot] = from[slot];
  }
}

void FillWithVariables(Terms& state, const Terms& like, TermTable& terms) {
  for (size_t slot = 0; slot < state.size(); ++slot) {
    if (!state[slot]) state[slot] = terms.NewVariable(like[slot]->shape);
  }
}

Terms WithDimensionsOf(const Terms& state, const Terms& like, TermTable& terms) {
  Terms reshaped;
  for (size_t slot = 0; slot < like.size(); ++slot)
    reshaped.push_back(state[slot] ? terms.Reshaped(state[slot], like[slot]->shape.dimensions())
                                   : nullptr);
  return reshaped;
}

Terms FinalStateInLockstep(const LoopInvariant& invariant, const Terms& original_final,
                           const Terms& result_initial, TermTable& terms) {
  const int original_slots = static_cast<int>(original_final.size());
  Terms final_state(result_initial.size(), nullptr);
  for (const SlotClass& each : invariant) {
    // Slots are in order, so a class that has one of the original's starts with it.
    const Term* value = nullptr;
    if (each.slots[0] < original_slots) {
      value = original_final[each.slots[0]];
    } else if (each.keeps_initial_value) {
      value = each.initial;
    }
    for (const int slot : each.slots) {
      if (slot >= original_slots) final_state[slot - original_slots] = value;
    }
  }
  return WithDimensionsOf(final_state, result_initial, terms);
}

InductionResult Induction::FindInvariant(const Instruction& loop, const Terms& initial,
                                         const Context& context) {
  if (!nests_.IsDeep(loop) || run_.HasEffects(loop))
    return Houdini({.original = &loop}, initial, context);

  // From distinct variables, all that can be found is which slots the body hands on unchanged.
  // That holds from any initial state, so it is worked out once.
  if (!summaries_.contains(&loop)) {
    Terms any_state;
    for (const Term* slot : initial) any_state.push_back(terms_.NewVariable(slot->shape));
    Scope scratch;
    InductionResult summary = Houdini({.original = &loop}, any_state, Context::Detached(scratch));
    summaries_[&loop] = std::move(summary);
  }
  InductionResult instance = summaries_[&loop];
  for (SlotClass& each : instance.invariant) each.initial = initial[each.slots[0]];
  return instance;
}

InductionResult Induction::ProveLockstep(const Instruction& original, const Terms& original_initial,
                                         const Instruction& result, const Terms& result_initial,
                                         const Context& context, const Lockstep& lockstep) {
  Terms initial = original_initial;
  absl::c_copy(result_initial, std::back_inserter(initial));
  return Houdini({.original = &original, .result = &result, .lockstep = lockstep}, initial,
                 context);
}

// Step 1. Any candidates that hold of the initial state are a sound start.
LoopInvariant Induction::InitialCandidates(const ProductLoop& loop, const Terms& initial) {
  std::vector<int> all_slots(initial.size());
  absl::c_iota(all_slots, 0);
  LoopInvariant strongest = {{.slots = std::move(all_slots), .keeps_initial_value = true}};
  // The rounds of an outer loop only get weaker, so what failed in an earlier one would fail again.
  const auto last = last_invariants_.find({loop.original, loop.result});
  if (last != last_invariants_.end()) strongest = last->second;

  LoopInvariant candidates;
  for (const SlotClass& each : strongest) {
    for (std::vector<int>& group : PartitionByValue(each.slots, initial)) {
      const Term* value = initial[group[0]];
      candidates.push_back({.slots = std::move(group),
                            .initial = value,
                            .keeps_initial_value = each.keeps_initial_value});
    }
  }
  return candidates;
}

InductionResult Induction::Houdini(const ProductLoop& loop, const Terms& initial,
                                   const Context& context) {
  const bool is_pair = loop.result != nullptr;
  LoopInvariant candidates = InitialCandidates(loop, AsCompared(loop, initial));
  Matcher* matcher = run_.options().matcher;
  const Matcher::Checkpoint before_rounds = matcher ? matcher->checkpoint() : Matcher::Checkpoint{};

  while (true) {
    // An earlier round assumed something false, so its guesses go, as its scopes have gone.
    if (matcher) matcher->RollBack(before_rounds);

    // Steps 2 and 3. Whenever the body runs the condition has run, but not the other way around.
    const Terms state = StateOf(loop, candidates, initial);
    Scope condition_scope(context.scope);
    Scope body_scope(&condition_scope);
    const Terms conditions = ExecutePart(loop, Part::kCondition, state, context, condition_scope);
    const Terms next_state = ExecutePart(loop, Part::kBody, state, context, body_scope);

    // Step 4.
    Refinement refinement = DropBrokenCandidates(candidates, AsCompared(loop, next_state));
    candidates = std::move(refinement.survivors);

    // Step 5, in every round: conditions that differ now will not agree under fewer candidates.
    const Lockstep::Exits exits = loop.lockstep.exits;
    bool may_part =
        is_pair && exits == Lockstep::Exits::kEqual && !terms_.Equal(conditions[0], conditions[1]);
    if (exits == Lockstep::Exits::kEqualAfterATrip && !refinement.has_dropped_any)
      may_part = !AgreeAfterATrip(loop, initial, conditions, next_state);
    if (may_part) {
      return {.status = ProofStatus::Failure(
                  absl::StrCat("the condition of ", Describe(*loop.result),
                               " could not be shown to be that of ", loop.original->name))};
    }
    if (run_.is_over_budget()) return {.status = ProofStatus::Failure("the budget ran out")};
    if (refinement.has_dropped_any) continue;

    // The candidates are inductive, so this round's state stands for every trip, and what failed
    // inside it counts.
    if (is_pair) {
      if (nests_.IsDeep(*loop.original))
        last_invariants_[{loop.original, loop.result}] = candidates;
      condition_scope.RequireEffectsMatched();
      body_scope.RequireEffectsMatched();
    }
    ProofStatus status = condition_scope.status();
    if (status.is_proved()) status = body_scope.status();
    return {.status = std::move(status), .invariant = std::move(candidates)};
  }
}

// Both parts run in one scope, so the result's inner loops and effects are matched with those of
// the same trip of the original.
Terms Induction::ExecutePart(const ProductLoop& loop, Part part, const Terms& state,
                             const Context& context, Scope& scope) {
  const int callee = static_cast<int>(part);
  const absl::Span<const Term* const> slots = state;
  const size_t original_slots = loop.original->shape.leaf_count();
  Matcher* matcher = run_.options().matcher;

  Context inside{.side = StepSide::kOriginal, .scope = &scope, .path = context.path};
  // The original's loop may be in another computation, and a frame's path must be one of calls.
  if (loop.result && context.frame && context.frame->HasExecuted(*loop.original)) {
    MatchFrame* frame = context.frame->Enter(*loop.original, callee, StepSide::kOriginal);
    if (matcher->MayLookInto(*frame)) inside.frame = frame;
  }
  const auto execute = [&](const Computation& computation, absl::Span<const Term* const> arguments,
                           int64_t trips) {
    Terms results = run_.Execute(computation, arguments, inside);
    for (int64_t trip = 1; part == Part::kBody && trip < trips; ++trip)
      results = run_.Execute(computation, results, inside);
    return results;
  };
  Terms returned = execute(*loop.original->callees[callee], slots.first(original_slots),
                           loop.lockstep.original_trips);
  if (!loop.result) return returned;

  inside.side = StepSide::kResult;
  const Computation& computation = *loop.result->callees[callee];
  Terms of_result = execute(computation, slots.subspan(original_slots), loop.lockstep.result_trips);
  if (inside.frame && AreNamesakes(*loop.original, *loop.result))
    of_result = matcher->MatchResults(*inside.frame, computation, returned, of_result);
  absl::c_copy(of_result, std::back_inserter(returned));
  return returned;
}

// Step 2. A class with a counter in it has that counter's value.
Terms Induction::StateOf(const ProductLoop& loop, const LoopInvariant& candidates,
                         const Terms& initial) {
  Terms state = MostGeneralState(candidates, terms_);
  const Terms& counters = loop.lockstep.counters;
  if (!counters.empty()) {
    for (const SlotClass& each : candidates) {
      const auto counter =
          absl::c_find_if(each.slots, [&](int slot) { return counters[slot] != nullptr; });
      if (each.keeps_initial_value || counter == each.slots.end()) continue;
      for (const int slot : each.slots) state[slot] = counters[*counter];
    }
  }
  return loop.lockstep.ignores_dimensions ? WithDimensionsOf(state, initial, terms_) : state;
}

Terms Induction::AsCompared(const ProductLoop& loop, const Terms& state) {
  if (!loop.lockstep.ignores_dimensions) return state;
  Terms flat = state;
  for (const Term*& slot : flat) {
    if (!slot->shape.is_array() || !slot->shape.is_plain()) continue;
    const int64_t count = slot->shape.element_count();
    slot = terms_.Reshaped(slot, count == 1 ? IntList() : IntList{count});
  }
  return flat;
}

// This is weaker than equal conditions. `i < n` and `i != n` differ past n, where no loop gets.
bool Induction::AgreeAfterATrip(const ProductLoop& loop, const Terms& initial,
                                const Terms& conditions, const Terms& next_state) {
  Scope scratch;
  const Context detached = Context::Detached(scratch);
  const Terms first = ExecutePart(loop, Part::kCondition, initial, detached, scratch);
  if (!terms_.Equal(first[0], first[1])) return false;
  const Terms next = ExecutePart(loop, Part::kCondition, next_state, detached, scratch);
  const Shape& pred = next[0]->shape;
  const Term* both_went_on = terms_.Synthesize(Opcode::kAnd, pred, conditions);
  return terms_.MayStandFor(terms_.Synthesize(Opcode::kAnd, pred, {both_went_on, next[0]}),
                            terms_.Synthesize(Opcode::kAnd, pred, {both_went_on, next[1]}));
}

Induction::Refinement Induction::DropBrokenCandidates(const LoopInvariant& candidates,
                                                      const Terms& next_state) {
  Refinement refinement;
  for (const SlotClass& each : candidates) {
    std::vector<std::vector<int>> groups = PartitionByValue(each.slots, next_state);
    if (groups.size() != 1) refinement.has_dropped_any = true;
    for (std::vector<int>& group : groups) {
      const bool keeps_initial_value =
          each.keeps_initial_value && AreSlotsEqual(next_state[group[0]], each.initial);
      if (keeps_initial_value != each.keeps_initial_value) refinement.has_dropped_any = true;
      refinement.survivors.push_back({.slots = std::move(group),
                                      .initial = each.initial,
                                      .keeps_initial_value = keeps_initial_value});
    }
  }
  return refinement;
}

std::vector<std::vector<int>> Induction::PartitionByValue(const std::vector<int>& slots,
                                                          const Terms& state) {
  std::vector<std::vector<int>> groups;
  const auto find_or_add_group = [&](const Term* value) {
    const size_t compared = std::min(groups.size(), kMaxGroupsCompared);
    for (size_t group = 0; group < compared; ++group) {
      if (AreSlotsEqual(state[groups[group][0]], value)) return group;
    }
    groups.emplace_back();
    return groups.size() - 1;
  };
  absl::flat_hash_map<const Term*, size_t> group_of_term;
  for (const int slot : slots) {
    const auto [entry, is_new] = group_of_term.try_emplace(state[slot]);
    if (is_new) entry->second = find_or_add_group(state[slot]);
    groups[entry->second].push_back(slot);
  }
  return groups;
}

bool Induction::AreSlotsEqual(const Term* a, const Term* b) {
  return run_.options().asks_solver_about_slots ? terms_.Equal(a, b) : a == b;
}

}  // namespace hlov::symbolic
