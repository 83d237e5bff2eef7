// Gives terms for the final state of a `while`. induction.h has the proof that this rests on.
//
// A loop of either module whose condition folds to false within Options::max_unrolled_trips is
// unrolled, unless it has effects or is deep. That covers a loop which a pass has removed. For any
// other:
//
//   - In the original, the final state is an uninterpreted function of the initial one, improved by
//     the loop's own invariant: a slot that never changes keeps its term. The loop is recorded.
//   - In the result, the loop is proved to run in lockstep with a recorded one. Each slot that the
//     invariant equates with one of the original's gets that slot's final term, so the code after
//     the two loops sees identical terms. A slot that never changes keeps its term here too, and
//     any other becomes a new variable.
//
// A loop of the result that matches none fails the proof, even if nothing uses it: it may not end.
// With a region matcher, one without effects is left to the region checker.
//
// Options::counts_trips adds, for loops without effects, the final values of counters (counters.h),
// of arrays that are written row by row (summaries.h), and other pairings (alignment.h).
#pragma once

#include "hlov/proofs/values/loops/alignment.h"

namespace hlov::symbolic {

class LoopExecutor {
 public:
  explicit LoopExecutor(SymbolicRun& run)
      : run_(run), terms_(run.terms()), induction_(run, nests_) {}

  // The final state. If the loop has effects, it is added to `preceding` as one.
  Terms Execute(const Instruction& loop, const Terms& initial, const Context& context,
                EffectSet& preceding);

  // Whether each loop's annotations are obligations too (trip_counts.h).
  bool proves_annotations() const { return proves_annotations_; }
  void set_proves_annotations(bool proves) { proves_annotations_ = proves; }

 private:
  // What the search for an original's loop to go with one of the result has found.
  struct Pairing {
    // The record that accounts for the most slots. Null if no lockstep was proved.
    Record* record = nullptr;
    // Null for each slot about which nothing is known.
    Terms final_state;
    // Why the first record that was tried did not do.
    std::optional<std::string> first_failure;
  };

  std::optional<Terms> TryUnrolling(const Instruction& loop, const Terms& initial,
                                    const Context& context);
  std::optional<Terms> Unroll(const Instruction& loop, const Terms& initial,
                              const Context& context);

  Terms RecordLoop(const Instruction& loop, const Terms& initial, const Context& context,
                   EffectSet& preceding);
  // An uninterpreted function of the initial state.
  const Term* WholeFinalState(const Instruction& loop, const Terms& initial);

  Terms MatchLoop(const Instruction& loop, const Terms& initial, const Context& context,
                  EffectSet& preceding);
  Pairing FindPairing(const Instruction& loop, const Terms& initial, const Context& context,
                      const EffectSet& preceding);
  // Improves the pairing by what counting shows. True if that proves that the loop ends.
  bool PairByCounting(const Instruction& loop, const Terms& initial, const Context& context,
                      Pairing& pairing);
  // None unless the options ask for it, and the loop is of a kind that can be counted.
  std::optional<CountedLoop> Count(const Instruction& loop, const Terms& initial);
  // The slots of the final state that follow from the loop alone. Null for the others.
  Terms FinalStateByCounting(const CountedLoop& loop, StepSide side);
  bool IsIdentical(const Record& record, const Instruction& loop, const Terms& initial);

  SymbolicRun& run_;
  TermTable& terms_;
  LoopNests nests_;
  Induction induction_;
  bool proves_annotations_ = false;
  // Counting executes a body several times, and the loops inside need not be counted for that.
  bool is_counting_ = false;
};

}  // namespace hlov::symbolic
