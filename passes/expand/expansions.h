// The rewrites of the op expander. Each gives the instruction that is to stand for `op`, whose
// shapes must be plain, or null if it leaves this one alone.
//
// Each takes the steps of the interpreter's definition in the same order, and so gives the same
// bits.
#pragma once

#include <absl/functional/function_ref.h>

#include "hlov/core/ir/builder.h"

namespace hlov {

// In array_expansions.cc.
Instruction* ExpandCollective(const Instruction& op, Builder& builder);
Instruction* ExpandDimensionSize(const Instruction& op, Builder& builder);
// Also for the custom call that XLA makes of a topk.
Instruction* ExpandTopK(const Instruction& op, Builder& builder);
// A scatter of one window to a constant place becomes a dynamic-update-slice.
Instruction* ExpandScatterOfOneWindow(const Instruction& op, Builder& builder);
Instruction* SplitWideConcatenate(const Instruction& op, Builder& builder);

// In batch_norm_expansions.cc.
Instruction* ExpandBatchNormGrad(const Instruction& op, Builder& builder);
Instruction* ExpandBatchNormInference(const Instruction& op, Builder& builder);
Instruction* ExpandBatchNormTraining(const Instruction& op, Builder& builder);

// In convolution_expansions.cc. Gives a convolution the form in which a library takes it.
Instruction* FitConvolutionToLibrary(const Instruction& op, Builder& builder,
                                     absl::FunctionRef<bool(const Instruction&)> is_library_call);

// In linear_algebra_expansions.cc.
Instruction* ExpandCholesky(const Instruction& op, Builder& builder);
Instruction* ExpandTriangularSolve(const Instruction& op, Builder& builder);

// In random_expansions.cc.
Instruction* ExpandRandomBits(const Instruction& op, Builder& builder);
Instruction* ExpandStochasticConvert(const Instruction& op, Builder& builder);
// Each rng becomes the instruction that fetches the state, and so keeps its place among the
// effects.
bool ExpandRngs(Computation& computation);

// In widening.cc. These spell out the f32 in which narrow floats accumulate.
// For a dot or convolution.
Instruction* WidenProduct(const Instruction& op, Builder& builder);
// For an op of which IsNarrowSum holds.
Instruction* WidenSum(const Instruction& op, Builder& builder);

}  // namespace hlov
