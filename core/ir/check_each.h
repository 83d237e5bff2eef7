// The walk that the parts of the verifier share.
#pragma once

#include "hlov/core/ir/verifier.h"

namespace hlov {

// Stops at the first instruction that fails the check, and names it in the error.
inline absl::Status CheckEachInstruction(
    const Computation& computation, absl::FunctionRef<absl::Status(const Instruction&)> check) {
  for (const Instruction* instruction : computation.instructions()) {
    const absl::Status status = check(*instruction);
    if (!status.ok()) return Prefixed(status, Describe(*instruction), ": ");
  }
  return absl::OkStatus();
}

}  // namespace hlov
