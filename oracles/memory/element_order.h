// Whether one instruction can overwrite bytes that it has yet to read.
//
// An instruction is a set of iterations that may run in any order, or at once. An iteration reads
// all that it needs, and then writes one element of each result that has its dimensions. An update
// in place iterates over the update alone. So a result may lie over an operand only if no iteration
// reads a byte that another one writes.
//
// The check notes which iteration writes each byte, and then traces each iteration back to the
// operand elements that it reads. With x = s32[4], and the result in x's 16 bytes:
//
//   iteration   writes     negate(x) reads   reverse(x) reads
//   {0}         [0, 4)     [0, 4)            [12, 16), which {3} writes
//   {3}         [12, 16)   [12, 16)          [0, 4), which {0} writes
//
// So the negate is safe and the reverse is not. The answer holds only for the operand values that
// are given, since start indices decide what is read. Where it is not known which elements an op
// reads, it is taken to read them all.
#pragma once

#include <optional>
#include <string>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/memory_map.h"

namespace hlov {

// Describes two iterations of `op`, one of which writes bytes that the other reads, if these
// operand values give it such a pair. `operands` are the leaves of all operands.
std::optional<std::string> FindElementConflict(Instruction& op, absl::Span<const Literal> operands,
                                               const MemoryMap& memory, Evaluator& evaluator);

struct OperandOverlap {
  int result_leaf;
  Position operand;
};
// Where the result lies over an operand, and the order of iterations could matter. An unfused
// update's own target is not listed, for one.
std::vector<OperandOverlap> OverlappingOperands(Instruction& op, const MemoryMap& memory);

// False for ops that may read any operand at any time, so that every overlap is a conflict.
bool IteratesOverElements(const Instruction& op);

// Iterations are traced with a byte or more for each element. False where that misleads.
bool CanTraceBytes(Instruction& op, const OperandOverlap& overlap, const MemoryMap& memory);

// Results with the same dimensions are written by the same iterations.
struct IterationId {
  IntList dimensions;
  IntList index;

  bool operator==(const IterationId&) const = default;
};

// `id`, unless the op's kernel numbers its iterations by where the written element lies.
IterationId InKernelOf(const Instruction& op, IterationId id, const Shape& written,
                       IntSpan element);

// The dynamic-update-slice or scatter whose updates the iterations for this leaf run over. Null if
// they run over the leaf itself.
const Instruction* UpdateThatWrites(const Instruction& op, int leaf);

}  // namespace hlov
