// The edits that a reducer tries. Each makes a module simpler, with no regard for its meaning.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

struct Specimen {
  Module module;
  // The leaves of the entry's parameters, or none if they do not matter.
  std::optional<Leaves> inputs;
};

struct Shrink {
  // The number of ways in which it can be applied to one instruction.
  int64_t (*ways)(const Instruction& op);
  // False if this way does not apply. The module may be invalid afterwards.
  bool (*apply)(Specimen& specimen, Instruction& op, int64_t way);
};

// Boldest first.
absl::Span<const Shrink> AllShrinks();

// Removes what the edit left unused: instructions, computations and the entry's parameters.
void Tidy(Specimen& specimen);

}  // namespace hlov
