// Literals as HLO text writes them. What is printed reads back with the same bits.
#pragma once

#include <string>

#include "hlov/core/ir/literal.h"
#include "hlov/core/text/scanner.h"

namespace hlov {

// Reads a value of a plain shape.
Leaves ReadValue(Scanner& in, const Shape& shape);

std::string ElementText(const Literal& literal, int64_t i);
std::string ValueText(const Shape& shape, absl::Span<const Literal> leaves);

// With its shape, as in `s32[2] {1, 2}`.
std::string LiteralText(const Literal& literal);
absl::StatusOr<Literal> ParseLiteral(absl::string_view text);

}  // namespace hlov
