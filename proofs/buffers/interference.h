// Between instructions: can a write come between the definition of a value and one of its reads?
//
// Every value has a name and bytes. A loop gives a new name to each slot that changes, and so does
// a conditional to each result on which its branches differ; the value that flows in must be in
// place at that moment. To its caller, a control op is one instruction with all the reads and
// writes inside it. Without a schedule, a write can come between exactly if no path of edges puts
// it before the definition or after the read, so reachability answers for every legal order.
#pragma once

#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/buffers/overlap.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct Hazard {
  std::string what;
  // If set, it takes an order of their computation that runs these two first, each as early as it
  // can.
  Instruction* definition = nullptr;
  Instruction* writer = nullptr;
  // The instruction to point at, if there is one.
  const Instruction* site = nullptr;
  // If the hazard is within that instruction.
  PossibleConflict conflict;
};

// None if the module is safe: no hazard between instructions, within one, or to read-only memory.
std::optional<Hazard> FindHazard(const Module& module, const MemoryMap& memory,
                                 const CheckOptions& options);

}  // namespace hlov
