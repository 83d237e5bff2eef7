#pragma once

#include <hlov/hlov.h>
#include <hlov/passes/rewrite.h>

// Rewrites a - b as a + (-b). Unsigned numbers wrap, so this holds for every integer.
inline bool SubtractByAdding(hlov::Module& module) {
  return hlov::Rewrite(module, [](hlov::Instruction& op, hlov::Builder& b) -> hlov::Instruction* {
    if (!op.Is(hlov::Opcode::kSubtract) || !IsInteger(op.shape.type())) return nullptr;
    return b.Op(hlov::Opcode::kAdd, op.shape,
                {op.operand(0), b.Op(hlov::Opcode::kNegate, {op.operand(1)})});
  });
}

inline hlov::Pass MyPass() { return {"subtract-by-adding", SubtractByAdding}; }
