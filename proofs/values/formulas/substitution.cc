#include "hlov/proofs/values/formulas/substitution.h"

#include "hlov/proofs/values/formulas/folds.h"
#include "hlov/proofs/values/formulas/indices.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {

using Kind = Formula::Kind;

void Substitution::Set(Expr variable, Index value) {
  replaced_.push_back(variable);
  atoms_[variable] = std::move(value);
}

void Substitution::SetParameter(Expr parameter, Expr value) {
  replaced_.push_back(parameter);
  scalars_[parameter] = value;
}

Expr Substitution::operator()(Expr formula) {
  if (!DependsOnAny(formula, replaced_) || formula->table->has_given_up()) return formula;
  if (const auto known = scalars_.find(formula); known != scalars_.end()) return known->second;
  const Expr rebuilt = Rebuild(*formula);
  scalars_[formula] = rebuilt;
  return rebuilt;
}

Exprs Substitution::operator()(const Exprs& formulas) {
  Exprs results;
  for (const Expr formula : formulas) results.push_back((*this)(formula));
  return results;
}

Index Substitution::operator()(const Index& index) {
  Index sum = index.constant;
  for (const auto& [atom, factor] : index.addends) sum = sum + OfAtom(atom) * factor;
  return sum;
}

Index Substitution::OfAtom(Expr atom) {
  if (!DependsOnAny(atom, replaced_)) return Index::Of(atom);
  if (const auto known = atoms_.find(atom); known != atoms_.end()) return known->second;
  Index rebuilt;
  if (atom->kind == Kind::kQuotient) {
    rebuilt = Divide((*this)(atom->index), atom->number);
  } else if (atom->kind == Kind::kPositivePart) {
    rebuilt = Max((*this)(atom->index), 0);
  } else {
    rebuilt = IndexOf((*this)(atom->operands[0]));
  }
  atoms_[atom] = rebuilt;
  return rebuilt;
}

Expr Substitution::Rebuild(const Formula& formula) {
  FormulaTable& table = *formula.table;
  Substitution& substitute = *this;
  switch (formula.kind) {
    case Kind::kRead: return Read(table, *formula.array, substitute(formula.index));
    case Kind::kFromIndex: return FromIndex(table, formula.type, substitute(formula.index));
    case Kind::kNonNegative: return IsNonNegative(table, substitute(formula.index));
    case Kind::kUninterpreted:
      return UninterpretedOp(formula.name, formula.type, substitute(formula.operands));
    case Kind::kOp: {
      const Exprs operands = substitute(formula.operands);
      if (!formula.Is(Opcode::kCompare)) return Apply(formula.opcode, formula.type, operands);
      return Relate(static_cast<Relation>(formula.number), operands[0], operands[1]);
    }
    case Kind::kPolynomial: {
      Exprs products;
      for (const Monomial& monomial : formula.polynomial) {
        Expr product = FromMonomial(table, formula.type, {.coefficient = monomial.coefficient});
        for (const auto& [base, exponent] : monomial.factors)
          product =
              Multiply(formula.type, product, Power(formula.type, substitute(base), exponent));
        products.push_back(product);
      }
      return Sum(table, formula.type, products);
    }
    case Kind::kFold: {
      // Its own variables get new names first, so that nothing which is put in can be captured.
      Substitution inside;
      for (const Expr each : formula.free) {
        if (each->kind == Kind::kParameter) inside.SetParameter(each, substitute(each));
        if (each->kind == Kind::kVariable) inside.Set(each, OfAtom(each));
      }
      Binder binder;
      for (const Expr bound : formula.variables) {
        binder.variables.push_back(table.NewVariable(bound->size()));
        inside.Set(bound, Index::Of(binder.variables.back()));
      }
      binder.bodies = inside(formula.operands);
      return Refold(formula, std::move(binder));
    }
    // These are atoms of indices, have no variables, or were set.
    case Kind::kVariable:
    case Kind::kQuotient:
    case Kind::kPositivePart:
    case Kind::kValueOf:
    case Kind::kConstant:
    case Kind::kParameter: break;
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov::formulas
