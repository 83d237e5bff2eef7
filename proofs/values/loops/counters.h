// The counters of a loop, and its trip count.
//
// Guarantee: what this says holds for every input, with integers that wrap around.
//
// A slot is a *counter* if it is an integer scalar to which each trip adds the same step. After t
// trips it is `initial + step * t`. With that closed form in place of each counter, and the loop's
// invariant for the other slots, a count of n takes two queries, however large n is: the condition
// is false after n trips, and true after any t < n.
//
// Example: i starts at 3, the body adds 2, and the condition is i < 10. The guesses are (10 - 3) /
// 2 and one more. 3 + 2 * 4 < 10 folds to false, and Z3 proves `t >= 4 or 3 + 2 * t < 10` for every
// t.
#pragma once

#include "hlov/proofs/values/loops/induction.h"

namespace hlov::symbolic {

class Counters {
 public:
  // `invariant` must have been proved of the loop alone, from `initial`.
  Counters(const Instruction& loop, Terms initial, LoopInvariant invariant, SymbolicRun& run);

  const Instruction& loop() const { return loop_; }
  const Terms& initial() const { return initial_; }
  const LoopInvariant& invariant() const { return invariant_; }

  // Null for a slot that is no counter.
  const Term* StepOf(int slot) const { return steps_[slot]; }
  // The counters after this many trips, an integer scalar, and null for the other slots.
  Terms After(const Term* trips) const;
  Terms After(int64_t trips) const;

  bool HasTripCount(int64_t count);
  std::optional<int64_t> FindTripCount();

 private:
  const Term* ConditionAfter(const Term* trips);
  const Term* Scalar(ElementType type, int64_t value) const;

  const Instruction& loop_;
  const Terms initial_;
  const LoopInvariant invariant_;
  SymbolicRun& run_;
  TermTable& terms_;
  const Terms any_state_;
  Terms steps_;
};

}  // namespace hlov::symbolic
