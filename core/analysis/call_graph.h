#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// True for while, conditional and call. Their callees are sequenced: each instruction in them is
// scheduled and gets buffers. The callees of any other op are evaluated inside that op.
inline bool IsControlFlow(const Instruction& op) {
  return op.Is(Opcode::kWhile) || op.Is(Opcode::kConditional) || op.Is(Opcode::kCall);
}

// True for a start that the passes can take as one op on its operands: any but an async-start of
// several ops, or of one that works in place, and any that is updated or has aliases.
bool IsSimpleStart(const Instruction& start);

// True if the op's callees are to have no other caller, in a flat module.
inline bool NeedsOwnCallees(const Instruction& op) {
  return Family(op.opcode) == OpFamily::kControl || op.Is(Opcode::kAsyncStart);
}

// The entry and the sequenced computations that it reaches, callees before callers.
std::vector<Computation*> ControlFlowPostOrder(const Module& module);

// True if each callee of a control op, fusions included, has no other caller.
// Most analyses need this, since they give each instruction one set of buffers.
bool IsCallGraphFlat(const Module& module);

}  // namespace hlov
