// The ops that move data, as arithmetic on symbolic indices. Coordinates are integers with constant
// divisors, which Z3 handles at any size; bit-vectors of that width it does not.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/solver/solver.h"

namespace hlov {

using SymbolicIndex = std::vector<z3::expr>;

SymbolicIndex AnyIndex(Query& query, IntSpan dimensions);
// In elements, under the layout of `shape`.
z3::expr OffsetOf(Query& query, const Shape& shape, const SymbolicIndex& index);

// The result's element is this operand element if `when` holds. Otherwise `index` may be anything.
struct SymbolicSource {
  int operand;
  SymbolicIndex index;
  z3::expr when;
};

// Gives the start index that is this operand, clamped to [0, last].
using StartOf = absl::FunctionRef<z3::expr(int operand, int64_t last)>;

SymbolicIndex WindowStart(Query& query, const Instruction& dynamic_slice_or_update,
                          StartOf start_of);
// What a constant start index clamps to.
int64_t ClampedStart(const Literal& start, int64_t last);

// For a movement other than gather, or a bitcast that keeps the element width. Exactly one source
// holds for each index in the result.
std::vector<SymbolicSource> SymbolicSources(Query& query, const Instruction& op,
                                            const SymbolicIndex& index, StartOf start_of);

}  // namespace hlov
