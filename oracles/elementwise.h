#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// The meaning of each elementwise op. Floats are computed in double and rounded once to their type.
Literal EvaluateElementwise(const Instruction& op, absl::Span<const Literal> operands);

// The meaning of `convert`.
Literal Converted(const Literal& from, ElementType to);

// An integer that orders floats as TOTALORDER does.
int64_t TotalOrderKey(const Literal& floats, int64_t i);

}  // namespace hlov
