// Runs an op on arrays of dynamic size, which the interpreter holds at their actual sizes.
//
// The op is copied with those sizes in its shapes and attributes, and then runs as any other:
//
//   x = s32[<=8], holding 3 elements     slice(x), slice={[1:8]}    runs as    slice={[1:3]}
//
// Sizes that do not fit the op leave its result open, and so does a read of the padding that XLA
// would keep past an array's end.
#pragma once

#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {

// For an op of the elementwise, movement or array family.
bool NeedsActualSizes(const Instruction& op, absl::Span<const Literal> operands);
Leaves EvaluateAtActualSizes(const Instruction& op, absl::Span<const Literal> operands,
                             Evaluator& evaluator);

}  // namespace hlov
