// The elementwise ops on formulas, each of which gives a normal form.
//
// `type` is always the type that the module declares for the result.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

// Of element 0.
Expr Constant(FormulaTable& table, const Literal& value);
inline Expr Number(FormulaTable& table, ElementType type, double value) {
  return Constant(table, Literal::OfNumber(type, value));
}
inline Expr Pred(FormulaTable& table, bool value) {
  return Number(table, ElementType::kPred, value ? 1 : 0);
}
inline Expr Parameter(FormulaTable& table, ElementType type, int64_t number) {
  return table.Intern({.kind = Formula::Kind::kParameter, .type = type, .number = number});
}

// The element of an unknown or constant array at a row-major offset.
Expr Read(FormulaTable& table, const Term& array, const Index& offset);

// Any elementwise op whose meaning no attribute changes.
Expr Apply(Opcode opcode, ElementType type, const Exprs& operands);
// Such an op as it stands, for the rules to end with.
Expr PlainOp(Opcode opcode, ElementType type, Exprs operands);
Expr UninterpretedOp(std::string name, ElementType type, Exprs operands);

Expr Convert(Expr operand, ElementType type);
// A bitcast between declared types of one width.
Expr Reinterpret(Expr operand, ElementType from, ElementType to);
Expr Select(Expr condition, Expr if_true, Expr if_false);
Expr Not(Expr pred);
inline Expr And(Expr a, Expr b) { return Apply(Opcode::kAnd, ElementType::kPred, {a, b}); }

// What is left of the directions when operands are swapped and results negated.
enum class Relation : uint8_t { kEqual, kLess, kLessOrEqual, kTotalEqual, kTotalLess };
// Not for complex numbers.
Expr Compare(Direction direction, bool total_order, Expr a, Expr b);
Expr Relate(Relation relation, Expr a, Expr b);

// The identity of an op that is associative and commutative on this type. Null for any other op.
Expr IdentityOf(FormulaTable& table, Opcode opcode, ElementType type);
bool IsIdempotent(Opcode opcode);

}  // namespace hlov::formulas
