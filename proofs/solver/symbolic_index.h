// The ops that move data, as maps from a symbolic index of the result to indices of the operands.
//
// For c = concatenate(a, b) with a = f32[3] and b = f32[5], element i of c has two sources:
//
//   a at i      when 0 <= i < 3
//   b at i - 3  when 0 <= i - 3 < 5
//
// Coordinates are integers, and all factors and divisors are constants. Z3 handles those at any
// size, which it does not for bit-vectors of that width.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/solver/solver.h"

namespace hlov {

using SymbolicIndex = std::vector<z3::expr>;

// New variables that range over all indices of an array, which must not be empty.
SymbolicIndex AnyIndex(Query& query, IntSpan dimensions);
// In elements, under the layout of `shape`.
z3::expr OffsetOf(Query& query, const Shape& shape, const SymbolicIndex& index);

// The result's element is this operand element if `when` holds. Otherwise `index` may be anything.
struct SymbolicSource {
  int operand;
  SymbolicIndex index;
  z3::expr when;
};

// Gives the value of the start index that is this operand, clamped to [0, last].
using StartOf = absl::FunctionRef<z3::expr(int operand, int64_t last)>;

// Where the window begins in the first operand.
SymbolicIndex WindowStart(Query& query, const Instruction& dynamic_slice_or_update,
                          StartOf start_of);
// The operand that holds the start index of dimension 0.
int FirstStartOperand(const Instruction& dynamic_slice_or_update);
// What a constant start index clamps to.
int64_t ClampedStart(const Literal& start, int64_t last);

// For a movement other than gather, or a bitcast that keeps the element width. Exactly one source
// holds for each index in the result.
std::vector<SymbolicSource> SymbolicSources(Query& query, const Instruction& op,
                                            const SymbolicIndex& index, StartOf start_of);

}  // namespace hlov
