// The custom calls that XLA's compilers make, and the plain HLO that each stands for.
//
// A call is expanded only if hlov knows what all of its configuration means. Any other stays a
// custom call, which is some function of its operands.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

// True for a custom call whose target is in the table.
bool HasDefinition(const Instruction& op);
void ExpandDefinition(Instruction& call, const InstructionList& users);

// The parts of that table, in cublas_calls.cc and cudnn_calls.cc. Each gives the results that come
// before the workspace, or none.
InstructionList DefineMatmul(const Instruction& call, Builder& builder);
InstructionList DefineTriangularSolve(const Instruction& call, Builder& builder);
InstructionList DefineConvolution(const Instruction& call, Builder& builder);

// For epilogues. A number stands for an array of the other operand's shape.
Instruction* Splat(Builder& builder, const Instruction& like, double value);
Instruction* Scaled(Builder& builder, Instruction* array, double factor);

}  // namespace hlov
