// Whether one instruction can overwrite bytes that it has yet to read.
//
// An instruction is a set of iterations that may run in any order. An iteration reads all that it
// needs and then writes one element of each result that has its dimensions. An update in place
// iterates over the update alone. Ops without a known iteration space read all of their operands.
#pragma once

#include <optional>
#include <string>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/sharing.h"

namespace hlov {

// Describes two iterations of `op`, one of which writes bytes that the other reads, if these
// operand values give it such a pair. `operands` are the leaves of all operands.
std::optional<std::string> FindElementConflict(Instruction& op, absl::Span<const Literal> operands,
                                               const MemoryMap& memory, Evaluator& evaluator);

// Pairs of a result leaf and an operand leaf whose bytes overlap, other than an unfused op's own
// read-modify-write of its target.
std::vector<std::pair<int, Position>> OverlappingOperands(Instruction& op, const MemoryMap& memory);

// False for ops that may read any operand at any time.
bool IteratesOverElements(const Instruction& op);

}  // namespace hlov
