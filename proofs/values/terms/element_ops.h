// Elementwise ops on Z3 bit-vectors, private to proofs/.
//
// Comparisons are exact, and so is integer arithmetic, short of wide products and quotients of
// unknowns. Float arithmetic is uninterpreted but for laws that hold bit for bit: commutativity and
// identity elements.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/solver/solver.h"

namespace hlov {

// A pred is a byte that is 0 or 1.
inline constexpr unsigned kPredBits = 8;

// Element `i` of the literal.
z3::expr NumeralOf(z3::context& context, const Literal& literal, int64_t i);
Literal LiteralOf(const z3::expr& numeral, ElementType type);

// What is known about an op that stays uninterpreted is assumed in `query`.
z3::expr EncodeElementwise(Query& query, const Instruction& op,
                           const std::vector<z3::expr>& operands);

// True if swapping the operands never changes the result.
bool IsCommutative(Opcode opcode, ElementType type);

// Equal bits, or both NaN.
z3::expr SameValue(ElementType type, const z3::expr& a, const z3::expr& b);

// An uninterpreted function. One name with other sorts is another function.
z3::expr Uninterpreted(const std::string& name, const std::vector<z3::expr>& arguments,
                       const z3::sort& result);

}  // namespace hlov
