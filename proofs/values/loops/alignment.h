// Relates two loops that do the same work but do not match trip for trip and slot for slot.
//
// Their counters are put in terms of one variable for the round (counters.h), so any affine
// relation between them is seen, and slots count as equal up to a reshape. induction.h does the
// rest.
//
// If both trip counts are known, the conditions play no further part, and the trips may be lined up
// in other ways. For a loop of 10 trips, and its copy with the first trip peeled off and the body
// doubled, which takes 4 trips and is followed by one more copy of the body:
//
//   original   0 | 1 2 | 3 4 | 5 6 | 7 8 | 9
//   result       |  0  |  1  |  2  |  3  |
//
// Trip 0 is executed ahead of the induction, and each round is two trips against one. That gives
// the result's final state as the original's before trip 9. Executing trip 9 on it gives terms that
// are known to be the original's final ones, so the result's last copy of the body arrives at
// those.
#pragma once

#include "hlov/proofs/values/loops/counters.h"

namespace hlov::symbolic {

struct CountedLoop {
  Counters counters;
  std::optional<int64_t> trip_count;
};

// The final state of the result's loop, with null where nothing is known. None if it was not even
// shown to end. Neither loop may have effects, or a loop in its condition. `original_final` is the
// state that the original's loop ends with, and `context` is where the result's runs.
std::optional<Terms> AlignLoops(const CountedLoop& original, const Terms& original_final,
                                const CountedLoop& result, const Context& context,
                                Induction& induction, SymbolicRun& run);

}  // namespace hlov::symbolic
