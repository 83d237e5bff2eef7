// One element of an op that reinterprets its operand's bits.
#pragma once

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {

// The operand's element at the same offset in memory. Both types have the same width.
IrElement EmitBitcast(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index);

// If the widths differ, the last dimension of the narrower side runs over the parts of a wide
// element, from the low bits up.
IrElement EmitBitcastConvert(ElementEmitter& emitter, const Instruction& op,
                             const GuardedIndex& index);

}  // namespace hlov::codegen
