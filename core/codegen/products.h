// The terms of a dot or a convolution, and the plain loop that sums them for one element.
#pragma once

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {

IrElement EmitProduct(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index);

// One term of that sum, in the AccumulatorType of the result. `term` is an index into
// ProductTermSizes. It is zero on padding, whatever the weight.
IrElement EmitProductTerm(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index,
                          const Coordinates& term);

// What one operand gives to a term, in the AccumulatorType of the result. The coordinates are those
// that the axes of a ProductForm give, so each tap counts from the first one of its phase. The
// factor is zero on padding, and on a tap past the window.
IrElement EmitTileFactor(ElementEmitter& emitter, const Instruction& op, int operand,
                         const Coordinates& result, Coordinates term);

}  // namespace hlov::codegen
