#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// True for while, conditional and call. Their callees are sequenced: each instruction in them is
// scheduled and gets buffers. The callees of any other op are evaluated inside that op.
inline bool IsControlFlow(const Instruction& op) {
  return op.Is(Opcode::kWhile) || op.Is(Opcode::kConditional) || op.Is(Opcode::kCall);
}

// The entry and the sequenced computations that it reaches, callees before callers.
std::vector<Computation*> ControlFlowPostOrder(const Module& module);

// True if each callee of a control op, fusions included, has no other caller.
// Most analyses need this, since they give each instruction one set of buffers.
bool IsCallGraphFlat(const Module& module);

}  // namespace hlov
