// Proves what a loop's backend_config claims: its trip count, and its induction variable. A back
// end acts on these unchecked. They play no part in proving two loops equal.
//
// Guarantee: on success the claims hold for every input, with integers that wrap around.
//
// A slot is an *induction variable* if it is an integer scalar to which each trip adds the same
// constant. After t trips it is `initial + step * t`. With that closed form in place of each such
// slot, and the loop's invariant for the others, a count of n takes two queries, however large n
// is: the condition is false after n trips, and true after any t < n.
//
// Example: i starts at 3, the body adds 2, the condition is i < 10, and the claim is 4 trips. Then
// 3 + 2 * 4 < 10 folds to false, and Z3 proves `t >= 4 or 3 + 2 * t < 10` for every t.
#pragma once

#include "hlov/proofs/values/terms/induction.h"

namespace hlov::symbolic {

// `invariant` must have been proved of the loop alone, from `initial`.
ProofStatus ProveAnnotationsOf(const Instruction& loop, const Terms& initial,
                               const LoopInvariant& invariant, SymbolicRun& run);

}  // namespace hlov::symbolic
