// The formula for one element of each op. Each takes the steps of the interpreter's definition in
// the same order and the same types, and meanings_test.cc holds the two to each other.
#pragma once

#include "hlov/proofs/values/meanings/element_builder.h"

namespace hlov::formulas {

// Of any op that op_treatment.h treats by element or by formula. Each function here gives null if
// the op has to stay opaque.
Expr ElementOf(OpContext& context, int leaf, CoordinateSpan index);

// In fold_meanings.cc.
Expr ProductElement(OpContext& context, int leaf, CoordinateSpan index);
Expr ReductionElement(OpContext& context, int leaf, CoordinateSpan index);
Expr ScatterElement(OpContext& context, int leaf, CoordinateSpan index);
Expr SelectAndScatterElement(OpContext& context, int leaf, CoordinateSpan index);
Expr SortElement(OpContext& context, int leaf, CoordinateSpan index);
Expr TopKElement(OpContext& context, int leaf, CoordinateSpan index);
// From zero, in row-major order.
Expr SumOver(FormulaTable& table, ElementType type, IntSpan sizes,
             absl::FunctionRef<Expr(CoordinateSpan)> term);

// In composite_meanings.cc.
Expr BatchNormElement(OpContext& context, int leaf, CoordinateSpan index);
Expr CholeskyElement(OpContext& context, int leaf, CoordinateSpan index);
Expr TriangularSolveElement(OpContext& context, int leaf, CoordinateSpan index);

// In random_meanings.cc.
Expr RandomBitsElement(OpContext& context, int leaf, CoordinateSpan index);
// Its third argument is the state of the generator.
Expr RngElement(OpContext& context, int leaf, CoordinateSpan index);
Expr StochasticConvertElement(OpContext& context, int leaf, CoordinateSpan index);

// A formula with its declared type, for writing arithmetic.
struct Typed {
  Typed To(ElementType other) const { return {Convert(formula, other), other}; }
  Typed Of(Opcode opcode) const { return {Apply(opcode, type, {formula}), type}; }
  Typed With(Opcode opcode, const Typed& other) const {
    return {Apply(opcode, type, {formula, other.formula}), type};
  }
  // Constants of the same type.
  Typed Real(double value) const { return {Number(*formula->table, type, value), type}; }
  Typed Int(int64_t value) const {
    return {Constant(*formula->table, Literal::OfInt(type, value)), type};
  }
  Expr IsBelow(const Typed& other) const { return Relate(Relation::kLess, formula, other.formula); }

  Expr formula;
  ElementType type;
};

inline Typed operator+(const Typed& a, const Typed& b) { return a.With(Opcode::kAdd, b); }
inline Typed operator-(const Typed& a, const Typed& b) { return a.With(Opcode::kSubtract, b); }
inline Typed operator*(const Typed& a, const Typed& b) { return a.With(Opcode::kMultiply, b); }
inline Typed operator/(const Typed& a, const Typed& b) { return a.With(Opcode::kDivide, b); }

inline Typed ReadTyped(const OpContext& context, int operand, CoordinateSpan index) {
  return {context.Read(operand, index), context.op().operand_shape(operand).type()};
}

}  // namespace hlov::formulas
