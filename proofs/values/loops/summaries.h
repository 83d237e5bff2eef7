// Gives the final arrays of a loop that stands for one op on whole arrays, as an expanded gather or
// scatter does. Both kinds rest on one symbolic trip t, from any arrays:
//
//   Rows. The trip changes only the elements at t in one dimension, and does not read the array or
//   any other that changes. Then row r of the final array is what trip r computes.
//
//   A scatter. The trip does to the array just what window t of some scatter would. If the loop
//   starts from that scatter's operand, and takes a trip for each window, it gives its result.
//
// All that differs from trip to trip must be an open term (Term::is_open), or it would pass for one
// value in all rows. That is why the loop may have no effects, whose results are closed variables.
#pragma once

#include "hlov/proofs/values/loops/counters.h"

namespace hlov::symbolic {

// For a loop without effects or inner loops, which takes `trip_count` trips. Null for each slot
// that has no summary.
Terms SummarizeArrays(const Counters& counters, int64_t trip_count, StepSide side,
                      SymbolicRun& run);

}  // namespace hlov::symbolic
