// Ops on elements as Z3 bit-vectors.
//
// Comparisons are exact, and so is integer arithmetic, short of wide products and quotients of
// unknowns. Of float arithmetic, only what moves bits is: negate, abs, maximum and minimum.
#pragma once

#include "hlov/proofs/solver/solver.h"
#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {

// A pred is a byte that is 0 or 1.
inline constexpr unsigned kPredBits = 8;
z3::expr PredOf(const z3::expr& condition);

// Element `i` of the literal.
z3::expr NumeralOf(z3::context& context, const Literal& literal, int64_t i);
Literal LiteralOf(const z3::expr& numeral, ElementType type);

// For an op whose operands and result have one type. A unary op has its operand twice. What is
// known about one that stays uninterpreted is assumed in `query`.
z3::expr EncodeArithmetic(Query& query, Opcode opcode, ElementType type, const z3::expr& a,
                          const z3::expr& b);
z3::expr EncodeRelation(Relation relation, ElementType type, z3::expr a, z3::expr b);
// Between integers.
z3::expr EncodeConversion(ElementType from, ElementType to, const z3::expr& a);

// Equal bits, or both NaN.
z3::expr SameValue(ElementType type, const z3::expr& a, const z3::expr& b);

// An uninterpreted function. One name with other sorts is another function.
z3::expr Uninterpreted(const std::string& name, const std::vector<z3::expr>& arguments,
                       const z3::sort& result);

}  // namespace hlov::formulas
