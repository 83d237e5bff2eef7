// Folds in normal form. A formula of kind kFold is one of three things, by its `opcode`.
//
// An op that is associative and commutative: its one operand is the body, and the terms come in any
// order. Nested folds merge, padding and concatenation become ranges, and a sum is linear. So with
// x of 10 elements, a sum of the windows of four of x, padded by two zeros, goes through
//
//   sum over i in [0, 3) of sum over w in [0, 4) of [4i + w < 10] * x[4i + w]
//   sum over k in [0, 12) of [k < 10] * x[k]          i and w occur only as 4i + w
//   sum over k in [0, 10) of x[k]                     the rest of the range adds nothing
//
// kReduce, for any other reducer, such as a float sum that may not be reordered. Its operands are a
// guard, the elements and the initial values. It steps through the terms in row-major order, and
// skips those whose guard is false. `number` says which accumulator it gives.
//
// kSort. Its operands are the keys, and last a position in the sorted row. It gives the position
// that the element there came from, as an s64.
#pragma once

#include "hlov/proofs/values/formulas/binder.h"

namespace hlov::formulas {

struct Reduce {
  Exprs variables;
  Expr guard;
  // One of each for every array that is folded.
  Exprs elements;
  Exprs initial;
  Exprs reducers;
  // True for a scatter. HLO does not say how often a reduction uses its initial value, so there
  // the fold keeps it unless that cannot matter.
  bool uses_initial_once = false;
  // If not empty, what the op promises of all its terms together. The fold then keeps that as its
  // name, and is neither taken apart nor reordered.
  std::string promises;
};

// The op, if the reducer of one array is one that is associative and commutative.
std::optional<Opcode> UnorderedOpOf(Expr reducer, ElementType type);

// One result of the reduction. `type` is the declared one.
Expr Fold(const Reduce& reduce, int array, ElementType type);

// For a stable sort by `less`, whose parameters 2n and 2n + 1 are two values of key n.
Index SortedFrom(Expr variable, const Exprs& keys, Expr less, const Index& position);

// A fold like `fold`, over other variables and bodies.
Expr Refold(const Formula& fold, Binder binder);

}  // namespace hlov::formulas
