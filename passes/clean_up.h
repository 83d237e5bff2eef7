// The small passes. Each says whether it changed the module, and keeps results bit for bit.
#pragma once

#include <functional>

#include "hlov/core/ir/module.h"

namespace hlov {

// Chains the effects of each computation in their listed order with control edges, so that later
// passes need only keep edges for a run to have the interpreter's order of effects.
bool SequenceEffects(Module& module);

// Inlines calls and fusions. Those with effects stay, since the call is what orders their effects.
bool InlineCalls(Module& module);

bool EliminateDeadCode(Module& module);

// Removes get-tuple-element of a tuple, and tuples that put another back together.
bool SimplifyTuples(Module& module);

// Merges equal instructions without effects, loops or control edges. Layouts count.
bool EliminateCommonSubexpressions(Module& module);

// Evaluates instructions whose operands are constants, unless the result is large.
bool FoldConstants(Module& module);

// Applies identities that hold exactly. It drops copies, so it belongs before layout assignment.
bool SimplifyAlgebra(Module& module);

// Inlines a conditional whose selector is a constant.
bool SimplifyConditionals(Module& module);

// Removes loops of zero trips and inlines those of one, moves scalar constants from the state into
// the body, takes invariant results from the initial state, and drops slots that nothing needs.
bool SimplifyLoops(Module& module);

// Gives each loop the `known_trip_count` that hlov can work out, and takes away any other.
bool AnnotateTripCounts(Module& module);

// Rewrites the ops for which IsComposite holds in simple ones, a scatter of one window at a
// constant place as a dynamic-update-slice, and large dots and convolutions of narrow floats in
// f32, which is what they sum in anyway, unless a library takes them as they are.
bool ExpandOps(Module& module, const std::function<bool(const Instruction&)>& is_library_call = {});
bool IsComposite(Opcode opcode);

}  // namespace hlov
