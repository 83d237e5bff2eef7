// Proves what a loop's backend_config claims: its trip count, and its induction variable. A back
// end acts on these unchecked. They play no part in proving two loops equal.
#pragma once

#include "hlov/proofs/values/loops/induction.h"

namespace hlov::symbolic {

// `invariant` must have been proved of the loop alone, from `initial`.
ProofStatus ProveAnnotationsOf(const Instruction& loop, const Terms& initial,
                               const LoopInvariant& invariant, SymbolicRun& run);

}  // namespace hlov::symbolic
