// Within one instruction: can an iteration write bytes that another reads? oracles/element_order.h
// defines the iterations, and answers for given operands. This answers for all, and at any size.
#pragma once

#include "hlov/oracles/sharing.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// Empty if no two iterations of `op` can conflict; otherwise what may happen.
std::string FindPossibleElementConflict(Instruction& op, const MemoryMap& memory,
                                        const CheckOptions& options);

}  // namespace hlov
