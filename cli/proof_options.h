// What check, prove and prove-buffers share.
#pragma once

#include "hlov/cli/commands.h"
#include "hlov/proofs/verdict.h"

namespace hlov::cli {

// All but the inputs.
absl::StatusOr<CheckOptions> ProofOptions(const Flags& flags);

// Gives a line that says what became of --witness.
absl::StatusOr<std::string> SaveWitness(const Judgement& judgement, const Flags& flags);

}  // namespace hlov::cli
