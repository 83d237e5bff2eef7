// Damages the dump of a right compilation, as a full disk or a careless copy would.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/proofs/check/check.h"

namespace hlov {

struct DumpMutant {
  // What was done to the folder.
  std::string mutation;
  Verdict verdict = Verdict::kUnknown;
  // If set, why that verdict is false.
  std::optional<std::string> contradiction;
};

// Removes, cuts short or renames one file, and checks what is left. No pass may then be refuted,
// and with the end of the compilation gone, nothing may be proved.
absl::StatusOr<DumpMutant> CheckDamagedDump(const Trace& trace, const CheckOptions& options,
                                            Random& random);

}  // namespace hlov
