#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// What a reducer shrinks.
struct Specimen {
  Module module;
  // The leaves of the entry's parameters, or none if they do not matter.
  std::optional<Leaves> inputs;
};

// True if the specimen shows the failure that is being reduced. It is only shown verified modules.
using FailureTest = absl::FunctionRef<bool(const Specimen&)>;

// False if it does not apply. It may leave dead code, or an invalid module.
using SpecimenEdit = absl::FunctionRef<bool(Specimen&)>;

// Edits a copy, and removes what that left unused: instructions, computations and the entry's
// parameters. Gives nothing unless the edit applies and the verifier accepts the result.
std::optional<Specimen> EditedCopy(const Specimen& specimen, SpecimenEdit edit);

}  // namespace hlov
