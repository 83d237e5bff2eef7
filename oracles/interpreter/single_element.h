// Single elements of arrays that are too large to compute.
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov {

// Gives one element of an operand, or none if it cannot be had.
using ElementSource = absl::FunctionRef<std::optional<Literal>(int operand, IntSpan index)>;

// True for the ops of which EvaluateAt can give an element.
bool IsElementByElement(const Instruction& op);
std::optional<Literal> EvaluateAt(const Instruction& op, IntSpan index, ElementSource source);

// One element of an array that is defined by a seed. Equal arguments give equal elements.
Literal SeededElement(ElementType type, uint64_t seed, IntSpan index);

}  // namespace hlov
