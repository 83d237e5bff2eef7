// Changes of variables in a fold. Each is a bijection between two sets of indices, read off the
// index sums in which the variables occur.
//
//   Split    k in [0, 6) with k / 3 in the body    k = 3a + b, and a takes the place of k / 3
//   Merge    a and b occur only as 3a + b          the reverse
//   Cut      k >= 4 is a condition in the body     the ranges [0, 4) and [4, 6), which decide it
//
// Splitting and merging keep the row-major order of the terms.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"

namespace hlov::formulas {

// Formulas, and variables that occur nowhere else.
struct Binder {
  // From major to minor. Each takes more than one value.
  Exprs variables;
  Exprs bodies;

  int64_t term_count() const;
};

// New variables for the dimensions, in a binder without bodies, and the index that they make.
struct BoundIndex {
  Binder binder;
  absl::InlinedVector<Index, 6> index;
};
BoundIndex BindIndex(FormulaTable& table, IntSpan sizes);

// A variable that is better seen as `minor_size * major + minor`.
struct Split {
  size_t position;
  int64_t minor_size;
};
std::optional<Split> FindSplit(const Binder& binder);
// Splits variables until no division is left that this can remove.
void SplitVariables(Binder& binder);

enum class Order : uint8_t { kMatters, kIsFree };
void MergeVariables(Binder& binder, Order order);

// Keeps the values in [begin, end) of one variable.
Binder Restricted(Binder binder, Expr variable, int64_t begin, int64_t end);

// The binders for the lower and the upper values of one variable.
struct Cut {
  Binder lower;
  Binder upper;
};
// One for each condition on a single variable, until `accept` takes one.
std::optional<Cut> FindCut(const Binder& binder, absl::FunctionRef<bool(const Cut&)> accept);

// Orders the variables, and chooses their directions, by how they are used and not by their names.
void SortVariables(Binder& binder);

// The bodies at the term with this row-major number.
Exprs BodiesAt(const Binder& binder, int64_t term);

// Makes a formula of kind kFold from `fold`, the variables, and the bodies as its operands.
Expr Close(Formula fold, const Binder& binder);
// The operands of such a formula, with `variables` in the place of its own.
Exprs Open(Expr fold, const Exprs& variables);
// The same with new variables.
Binder Open(Expr fold);

}  // namespace hlov::formulas
