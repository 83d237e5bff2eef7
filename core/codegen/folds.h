// One element of a reduce or a reduce-window. Each says what its terms are and how
// they combine, and fold_loops.h makes the loops.
#pragma once

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {

IrElements EmitReduce(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index);
IrElements EmitReduceWindow(ElementEmitter& emitter, const Instruction& op,
                            const GuardedIndex& index);

// Combines two partial results of a reduce whose terms may have come in any order.
//
// A reducer that carries indices along may favour its left side, as argmax does between two NaNs.
// It gets the lower index on the left, so that the result is that of a fold in order.
IrElements MergePartialResults(ElementEmitter& emitter, const Computation& reducer, IrElements left,
                               IrElements right);

}  // namespace hlov::codegen
