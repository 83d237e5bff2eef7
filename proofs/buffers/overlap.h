// Within one instruction: can an iteration write bytes that another reads?
// oracles/memory/element_order.h defines the iterations, and answers for given operands. This
// answers for all, and at any size.
#pragma once

#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct PossibleConflict {
  std::string what;
  // From the solver's model: the iteration that reads, and the value of each start index.
  IntList reader;
  std::vector<std::pair<const Instruction*, int64_t>> starts;
};

// None if no two iterations of `op` can conflict.
std::optional<PossibleConflict> FindPossibleElementConflict(Instruction& op,
                                                            const MemoryMap& memory,
                                                            const CheckOptions& options);

}  // namespace hlov
