// Rare ops in terms of simple ones. Each takes the steps of the interpreter's definition in the
// same order, and so gives the same bits.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

// In linear_algebra_expansions.cc.
Instruction* ExpandBatchNorm(const Instruction& op, Builder& builder);
Instruction* ExpandCholesky(const Instruction& op, Builder& builder);
Instruction* ExpandTriangularSolve(const Instruction& op, Builder& builder);

// In random_expansions.cc.
Instruction* ExpandRandomBits(const Instruction& op, Builder& builder);
Instruction* ExpandStochasticConvert(const Instruction& op, Builder& builder);
// Each rng becomes the instruction that fetches the state, and so keeps its place among the
// effects.
bool ExpandRngs(Computation& computation);

}  // namespace hlov
