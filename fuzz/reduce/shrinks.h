// The edits that a reducer tries. Each makes a module simpler, with no regard for its meaning.
#pragma once

#include "hlov/fuzz/reduce/specimen.h"

namespace hlov {

// One kind of edit. At one instruction it may have several variants, such as one for each operand.
struct Shrink {
  // Zero if it is not for this instruction.
  int64_t (*count_variants)(const Instruction& op);
  // As a SpecimenEdit.
  bool (*apply)(Specimen& specimen, Instruction& op, int64_t variant);
};

// Boldest first.
absl::Span<const Shrink> AllShrinks();

}  // namespace hlov
