// What a backend_config claims to be true of the program. A back end acts on such claims unchecked.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Besides its trip count: on trip t, this leaf of a loop's state is start + t * step.
struct InductionVariableClaim {
  int leaf = 0;
  int64_t start = 0;
  int64_t step = 0;
};

// None if the loop makes no such claim. An error if it claims something that hlov cannot read.
absl::StatusOr<std::optional<InductionVariableClaim>> InductionVariableClaimOf(
    const Instruction& loop);

// Describes the first claim in the module that hlov has no means to check, if there is one.
std::optional<std::string> FindUncheckableClaim(const Module& module);

}  // namespace hlov
