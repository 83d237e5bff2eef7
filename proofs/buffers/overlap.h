// Proves that an instruction whose result overlaps an operand has no dependence between iterations.
//
// Guarantee: if no conflict is found, then no iteration writes bytes that another one reads, for
// any start indices and at any size. So the iterations may run in any order, or at once.
// oracles/memory/element_order.h defines the iterations, and answers for given operands.
//
// It takes two symbolic iterations, traces the reads of one back through the instruction (through
// all of it, for a fusion), and asks Z3 whether they can meet the write of the other. For a result
// that lies exactly over x = f32[4], where iteration i writes element i:
//
//   negate(x)     iteration j reads element j        i != j and i = j        unsatisfiable: safe
//   reverse(x)    iteration j reads element 3 - j    i != j and i = 3 - j    i = 0, j = 3
//
// An op that it cannot trace, such as a dot, counts as reading any element of its operands.
#pragma once

#include "hlov/oracles/memory/memory_map.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct PossibleConflict {
  struct StartIndex {
    const Instruction* instruction;
    int64_t value;
  };

  std::string description;
  // From the solver's model, if there is one: the iteration that reads, and the start indices.
  IntList reader;
  std::vector<StartIndex> starts;
};

// None if no two iterations of `op` can conflict.
std::optional<PossibleConflict> FindPossibleElementConflict(Instruction& op,
                                                            const MemoryMap& memory,
                                                            const CheckOptions& options);

}  // namespace hlov
