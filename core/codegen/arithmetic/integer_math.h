// Arithmetic on integers and preds. No operand makes it trap or give poison.
#pragma once

#include "hlov/core/codegen/ir_element.h"
#include "hlov/core/codegen/loop_nest.h"
#include "hlov/core/ir/opcode.h"

namespace hlov::codegen {

// The elementwise ops that take and give one such type. Both operands have the same LLVM type, and
// unary ops ignore `y`.
llvm::Value* EmitIntegerOp(LoopNest& nest, Opcode opcode, ElementType type, llvm::Value* x,
                           llvm::Value* y);

}  // namespace hlov::codegen
