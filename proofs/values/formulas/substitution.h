#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

// Replaces variables and parameters, all at once, and puts what results in normal form again.
class Substitution {
 public:
  // The value must be in the variable's range, wherever the result is used.
  void Set(Expr variable, Index value);
  void SetParameter(Expr parameter, Expr value);

  Expr operator()(Expr formula);
  Exprs operator()(const Exprs& formulas);
  Index operator()(const Index& index);

 private:
  Index OfAtom(Expr atom);
  Expr Rebuild(const Formula& formula);

  Exprs replaced_;
  // Both start with what was set.
  absl::flat_hash_map<Expr, Index> atoms_;
  absl::flat_hash_map<Expr, Expr> scalars_;
};

}  // namespace hlov::formulas
