// Copy insertion. HLO is pure, but loops, updates and donated parameters run in place, so one value
// can destroy another that is still to be read. This pass adds the control edges and copies that
// prevent it. docs/passes.md has the sharing rules.
//
// Guarantees
//   - The module is safe in place, in every order that its data and control edges allow.
//   - A control edge is preferred to a copy, and no single copy that is left could be deleted. The
//     choices are greedy, so another set of copies might still be smaller.
//   - A second run changes nothing.
//
// How
//   It is coalescing, as in register allocation. Each SSA value starts in a buffer of its own. A
//   value may follow another in one buffer if every reader of the old one can be ordered before the
//   write of the new one. If some reader depends on that write, the two interfere, and a copy
//   splits the live range. In each computation the updates are placed first, in order, since they
//   have to run in place. Then come the results, which must end in the buffers that the caller
//   expects.
//
//   Before that, reads inside a fusion that would collide with its own update are moved out to its
//   operands (fusion_reads.h). A conditional or a call is given the operands that its caller can
//   spare, and a branch copies any other that it needs. Last, the pass starts over without the
//   copies that the module came with, and keeps that result if it has fewer.
//
//     value_graph.h     the facts: values and their uses, read-only
//     planner.h         the decisions: place_updates.h and place_results.h, over coalescing.h
//     copy_plan.h       what was decided: copies with their reasons, and edges, as plain data
//     apply_plan.h      the edits
//
// Example
//   A loop body with the state (a, b). Result 0 is pinned to the buffer of a, and result 1 to b's.
//
//     seen    = negate(a)
//     updated = dynamic-update-slice(a, patch, at)
//     flipped = reverse(b)
//     mixed   = add(seen, flipped)
//     next    = subtract(mixed, b)
//     ROOT      tuple(updated, next)
//
//   1. `updated` must overwrite a. The other reader of a, `seen`, does not depend on it, so the
//      plan gets the edge seen -> updated. Result 0 is then in the right buffer.
//   2. `next` is to go in the buffer of b. Of b's readers, `flipped` runs before it already, and
//      `next` itself reads each element just before it writes it. They are coalesced at no cost.
//
//   Had the root been tuple(updated, flipped), step 2 would fail, since `reverse` cannot run in
//   place. `flipped` would keep its own buffer, and a copy of it would go in b's.
#pragma once

#include <string>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// Also removes the copies that the module came with and does not need. Needs a flat call graph.
bool InsertCopies(Module& module);

struct CopyExplanation {
  std::string computation;
  std::string copy;
  int64_t bytes = 0;
  // Which two values would collide without it.
  std::string reason;
};

// One entry for each copy of an array outside fusions, in a module that is safe in place.
std::vector<CopyExplanation> ExplainCopies(const Module& module);

}  // namespace hlov
