// In what order, and in what type, generated code may fold the terms of a reduction.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/kernel/emit_options.h"

namespace hlov::codegen {

// In ascending order, which is the order of the interpreter's loops.
IntList ReducedDimensions(const Instruction& reduce);

// True if a reduce or reduce-window may combine its terms in any order, also as vectors.
bool MayReorder(const Instruction& reduce, const EmitOptions& options);

// For a reducer of several arrays such as argmax's, the array of integers whose element it takes
// from one side or the other.
std::optional<int> CarriedIndex(const Computation& reducer);

// The type in which one accumulator is to sum this many terms. A long sum of f32 is kept in f64, so
// that its error does not grow with its length.
ElementType TypeForSum(ElementType type, int64_t terms, const EmitOptions& options);

}  // namespace hlov::codegen
