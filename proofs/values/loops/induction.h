// Proves two loops equal by induction on the number of trips.
//
// Guarantee: if ProveLockstep succeeds, then for every input the two loops take the same number of
// trips, with the same effects on each, and the invariant that it returns holds before every trip
// and at the end. So the result's loop ends if the original's does. The number of trips is never
// computed, and no annotation is read: the proof is the same for ten trips as for an unknown count.
//
// A *slot* is one array of a loop's state. The two loops are run in *lockstep*, as one product
// loop whose state is the slots of both, and whose trip is one trip of each. The invariant is a
// conjunction of two kinds of facts: "these slots are equal", and "they still have their initial
// value". It is found by the Houdini algorithm:
//
//   1. The *candidate invariants* are such facts that can be shown of the initial state. That is
//   the
//      base case, and it stays true when candidates are dropped.
//   2. Make the most general state that satisfies the candidates: a class of equal slots gets its
//      initial value if it is still thought to keep it, and otherwise one new variable.
//   3. Execute both conditions and both bodies once, on that state.
//   4. Drop each candidate that cannot be shown of the next state. If any was dropped, the others
//      may have rested on it, so go back to 2. Each round but the last drops one, so this ends.
//   5. What is left implies itself after one trip: it is *inductive*. If the two conditions are
//      equal under it, the loops leave on the same trip.
//
// Example: x * x has been hoisted out of a loop on s32 scalars. p is an argument.
//
//   original                                  result
//   (i, a, x) = (0, 0, p)                     (j, b, y) = (0, 0, p * p)
//   while i < 10:                             while j < 10:
//     (i, a, x) = (i + 1, a + x * x, x)         (j, b, y) = (j + 1, b + y, y)
//
//   round  candidates         state                     next state
//   1      i = a = j = b = 0  i, a, j, b: 0             i, j: 1       a, b: 0 + p * p
//          x = p, y = p * p   x: p    y: p * p          x: p          y: p * p
//   2      i = j, a = b       i, j: u    a, b: v        i, j: u + 1   a, b: v + p * p
//          x = p, y = p * p   x: p    y: p * p          x: p          y: p * p
//
// Round 1 splits the first class, and neither half keeps its value. Round 2 drops nothing, and both
// conditions are u < 10. So the loops end together with a = b, and loops.h gives b the term of a.
//
// Here "equal" only took identical terms. Had the result stepped by j - (-1), sweeping
// (term_table.h) would have had Z3 prove that equal to u + 1 as the term was made, and the rounds
// would be the same. A loop inside a body is proved in the same way, anew in each round. In a deep
// nest (loop_nests.h) it starts from the invariant that it had in the last.
//
// With a region matcher (regions/matcher.h), terms of the two bodies may be taken to be equal by
// their names, and the proof then holds only if those guesses do.
//
// For loops whose counters differ, or whose trips do not pair up, see alignment.h.
#pragma once

#include "hlov/proofs/loop_nests.h"
#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov::symbolic {

// Slots that are equal to each other before every trip.
struct SlotClass {
  // In increasing order. In a product loop, the result's slots are numbered after the original's.
  std::vector<int> slots;
  // What they all start as.
  const Term* initial;
  // They also never change.
  bool keeps_initial_value;
};

// Each slot is in exactly one class. One that is alone and does not keep its value may be anything.
using LoopInvariant = std::vector<SlotClass>;

// Every state that satisfies the invariant is an instance of this one.
Terms MostGeneralState(const LoopInvariant& invariant, TermTable& terms);

// For a state with null in the slots about which nothing is known. `from` and `like` may have more
// slots than it has.
void FillUnknownSlots(Terms& state, const Terms& from);
void FillWithVariables(Terms& state, const Terms& like, TermTable& terms);
// The first slots of `state`, as many as `like` has, each reshaped to the dimensions there.
Terms WithDimensionsOf(const Terms& state, const Terms& like, TermTable& terms);

// What the invariant of a product loop says of the final state of the result's loop.
Terms FinalStateInLockstep(const LoopInvariant& invariant, const Terms& original_final,
                           const Terms& result_initial, TermTable& terms);

// How two loops make one product loop. By default, trip for trip with equal conditions.
struct Lockstep {
  // Why the two loops stop after the same round.
  enum class Exits : uint8_t {
    kEqual,
    // The conditions agree at the start, and after any trip that both allowed.
    kEqualAfterATrip,
    // The caller has counted the trips.
    kKnown,
  };

  // In one round. Other than one only if the exits are known.
  int64_t original_trips = 1;
  int64_t result_trips = 1;
  // Empty, or for each slot null or what it is known to be at the start of any round.
  Terms counters;
  Exits exits = Exits::kEqual;
  // Slots are equal if they have the same elements in row-major order. The invariant then speaks
  // of flat arrays.
  bool ignores_dimensions = false;
};

struct InductionResult {
  // Covers the obligations inside the loops too: their effects, inner loops and annotations.
  ProofStatus status;
  // Nothing may be concluded from it unless `status` is a proof.
  LoopInvariant invariant;
};

class Induction {
 public:
  Induction(SymbolicRun& run, LoopNests& nests) : run_(run), terms_(run.terms()), nests_(nests) {}

  // Steps 1 to 4 for one loop alone, which say what its own final state is known to satisfy.
  InductionResult FindInvariant(const Instruction& loop, const Terms& initial,
                                const Context& context);
  // Steps 1 to 5 for the product of two. `context` is where the result's loop runs.
  InductionResult ProveLockstep(const Instruction& original, const Terms& original_initial,
                                const Instruction& result, const Terms& result_initial,
                                const Context& context, const Lockstep& lockstep = {});

 private:
  // One loop, or two in lockstep.
  struct ProductLoop {
    const Instruction* original;
    // Null for one loop alone.
    const Instruction* result = nullptr;
    Lockstep lockstep = {};
  };
  // The parts of a loop, numbered as its callees are.
  enum class Part : uint8_t { kCondition, kBody };
  struct Refinement {
    LoopInvariant survivors;
    bool has_dropped_any = false;
  };

  LoopInvariant InitialCandidates(const ProductLoop& loop, const Terms& initial);
  InductionResult Houdini(const ProductLoop& loop, const Terms& initial, const Context& context);
  // What the original's part returns, followed by what the result's does.
  Terms ExecutePart(const ProductLoop& loop, Part part, const Terms& state, const Context& context,
                    Scope& scope);
  Terms StateOf(const ProductLoop& loop, const LoopInvariant& candidates, const Terms& initial);
  Terms AsCompared(const ProductLoop& loop, const Terms& state);
  bool AgreeAfterATrip(const ProductLoop& loop, const Terms& initial, const Terms& conditions,
                       const Terms& next_state);
  Refinement DropBrokenCandidates(const LoopInvariant& candidates, const Terms& next_state);
  // Splits `slots` into groups that are shown to have equal values in `state`, keeping their order.
  std::vector<std::vector<int>> PartitionByValue(const std::vector<int>& slots, const Terms& state);
  bool AreSlotsEqual(const Term* a, const Term* b);

  SymbolicRun& run_;
  TermTable& terms_;
  LoopNests& nests_;
  // Two shortcuts for deep nests: what holds of a loop from any initial state, and the invariant
  // that was last found for a pair.
  absl::flat_hash_map<const Instruction*, InductionResult> summaries_;
  absl::flat_hash_map<std::pair<const Instruction*, const Instruction*>, LoopInvariant>
      last_invariants_;
};

}  // namespace hlov::symbolic
