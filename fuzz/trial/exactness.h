// When code that rounds differently must still give the interpreter's results.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov {

// True for an op that is exact on small whole numbers, and does not see the sign of a zero.
bool KeepsWholeNumbers(Opcode opcode);
// True if every op that touches a float is of that kind, on f32 or f64.
bool MayBeExact(const Module& module);
// True if, besides, every float of this run is a small whole number.
bool IsExactRun(const Module& module, const Leaves& arguments, int64_t max_steps);

bool HasFloats(const Module& module);
bool HasOp(const Module& module, Opcode opcode);
// One that takes more than sums and products, and so has no single right formula.
bool HasComplexFunction(const Module& module);
// One whose last bit depends on the math library.
bool HasRealLibraryFunction(const Module& module);

}  // namespace hlov
