// Proves what a loop's backend_config claims: its trip count, and its induction variable, and what
// its slices claim of their starts. A back end acts on these unchecked. They play no part in
// proving two loops equal.
#pragma once

#include "hlov/proofs/values/loops/induction.h"

namespace hlov::symbolic {

// `invariant` must have been proved of the loop alone, from `initial`.
ProofStatus ProveAnnotationsOf(const Instruction& loop, const Terms& initial,
                               const LoopInvariant& invariant, SymbolicRun& run);

// `operands` are those of the slice on any one trip, whose number is `trip`. That may be null for a
// claim without a stride.
bool ProveSliceClaim(const Instruction& slice, const Terms& operands, const SliceClaim& claim,
                     const Term* trip, TermTable& terms);

}  // namespace hlov::symbolic
