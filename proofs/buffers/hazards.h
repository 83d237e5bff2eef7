// Proves that no value is overwritten while it is live.
//
// Guarantee: if FindHazard finds none, then in every legal order, on every input and for every trip
// count, each read that matters sees the value that the pure semantics give it. A hazard that it
// does find is only a possibility, until a run shows it (hazard_replay.h).
//
// It gives each value an SSA number, and takes its bytes from the MemoryMap. Tuples and bitcasts
// only forward values. Then for each value, each write to its bytes and each read, the write must
// come before the definition or after the read. Without a schedule that takes a path of data or
// control edges, so reachability answers for all orders at once. Example:
//
//   old     = negate(x)                               defines A
//   first   = slice(old)                              reads A
//   updated = dynamic-update-slice(old, patch, at)    reads A, and defines B in the bytes of A
//   ROOT r  = tuple(first, updated)
//
// `updated` writes to A's bytes, after A's definition. Its own read of A is a question about one
// instruction, for overlap.h. But no path leads from `first` to `updated`, so the order old,
// updated, first is legal, and is a hazard. A control edge from `first` to `updated` removes it.
//
// Control flow adds phis. A loop defines a new value for each slot that its body changes, and a
// conditional for each result on which its branches differ. The memory map already gives a phi the
// bytes of the values that flow into it, so each of those only counts as read at that point. To its
// caller, a control op is one instruction with all the reads and writes inside it.
//
// A start counts as doing all of its op. Since that may really happen at any time up to the done,
// each other write to the bytes that it touches must come before the start or after the done.
#pragma once

#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/buffers/overlap.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct Hazard {
  std::string description;
  // If there is a writer, the hazard shows in an order of its computation that runs the definition
  // and then the writer, each as early as it can. A value from outside has no definition there.
  Instruction* definition = nullptr;
  Instruction* writer = nullptr;
  // The instruction to point at, if there is one. It is inside the writer if that is a control op.
  const Instruction* site = nullptr;
  // If the hazard is within that instruction.
  PossibleConflict conflict;
};

// None if the module is safe: no hazard between instructions, within one, or to read-only memory.
// A module that is too costly to analyse has a hazard that says so.
std::optional<Hazard> FindHazard(const Module& module, const MemoryMap& memory,
                                 const CheckOptions& options);

}  // namespace hlov
