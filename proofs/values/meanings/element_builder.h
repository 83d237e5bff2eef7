// Gives the formula (formulas/formula.h) of one element of a term.
//
// Guarantee: the formula equals that element wherever the index is in bounds. Elsewhere it is
// arbitrary, and the formulas of ops that pad or concatenate do not depend on it there.
//
// A term that is not looked into stays opaque: its elements are reads of an unknown array. That
// only adds behaviours, so it can lose a proof but never make a false one.
#pragma once

#include "hlov/oracles/meaning/reads.h"
#include "hlov/proofs/values/formulas/indices.h"
#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {

using Coordinates = absl::InlinedVector<Index, 6>;
using CoordinateSpan = absl::Span<const Index>;
using TermSet = absl::flat_hash_set<const Term*>;

// What becomes of an attribute by which an op promises something of its operands, or leaves part of
// its result open: `unique_indices`, `indices_are_sorted`, a sort that is not stable, or a
// reduction whose initial value is not seen to be an identity.
enum class Promises : uint8_t {
  // It marks the formula, which then equals only one with the same mark.
  kMarked,
  // For the original of a step alone. A result may do without a promise, but not add one.
  kDropped,
};

class ElementBuilder {
 public:
  // The cut points stay opaque.
  ElementBuilder(FormulaTable& table, const TermSet& cut_points, Promises promises);

  Expr At(const Term& term, CoordinateSpan index);
  // From now on, elements are built anew.
  void Forget() { built_.clear(); }

  bool has_met_cut_point() const { return shared_->has_met_cut_point; }
  const absl::flat_hash_set<std::string>& promises_met() const { return shared_->promises_met; }
  // With Promises::kDropped, these are marked all the same.
  void KeepPromises(absl::flat_hash_set<std::string> kept) {
    shared_->promises_kept = std::move(kept);
  }

 private:
  friend class OpContext;

  struct Shared {
    FormulaTable& table;
    const TermSet& cut_points;
    Promises promises;
    bool has_met_cut_point = false;
    absl::flat_hash_set<std::string> promises_met;
    absl::flat_hash_set<std::string> promises_kept;
    int depth = 0;
    // For each constant that has been read, its first element and its steps, if it is affine.
    absl::flat_hash_map<const Term*, std::optional<IntList>> affine_constants;
  };
  struct Bindings {
    // By number.
    Exprs parameters;
    const Term* trip = nullptr;
    Index trip_number;
  };

  // For open terms under these bindings. Closed ones go to the root.
  ElementBuilder(ElementBuilder& parent, Bindings bindings);

  Expr Build(const Term& term, CoordinateSpan index);
  Expr Opaque(const Term& term, CoordinateSpan index);
  Expr OfVariable(const Term& term, CoordinateSpan index);
  Expr OfConstant(const Term& term, CoordinateSpan index);
  Expr OfChoice(const Term& term, CoordinateSpan index);
  // These two give null if the term has to stay opaque.
  Expr OfOp(const Term& term, CoordinateSpan index);
  Expr OfWrittenRows(const Term& term, CoordinateSpan index);

  std::shared_ptr<Shared> shared_;
  // Null in the root.
  ElementBuilder* root_ = nullptr;
  Bindings bindings_;
  // An open term stayed opaque, which hides that it depends on the bindings. The caller must then
  // not use the formula.
  bool has_lost_a_binding_ = false;
  absl::flat_hash_map<std::pair<const Term*, std::vector<int64_t>>, Expr> built_;
};

// One op on its argument terms. It is the algebra of oracles/meaning/reads.h.
class OpContext {
 public:
  using Index = formulas::Index;
  using Condition = Expr;
  using Value = Expr;

  OpContext(ElementBuilder& builder, const Term& term) : builder_(builder), term_(term) {}

  const Instruction& op() const { return *term_.op; }
  FormulaTable& table() const { return builder_.shared_->table; }
  // For a scatter of only one window, its number.
  std::optional<Index> only_window() const;

  // What the callees return for these arguments, starting at result `first` of all of theirs. None
  // if one of them has an op without a formula.
  std::optional<Exprs> Call(int first, int count, const Exprs& arguments) const;
  // Marks a value that the op has made a promise about.
  Expr Promised(absl::string_view promise, Expr value) const;
  // False if the promise is to be dropped.
  bool IsMarked(absl::string_view promise) const;

  Expr Read(int operand, CoordinateSpan index) const {
    return builder_.At(*term_.arguments[operand], index);
  }
  Index ClampedIndex(int operand, CoordinateSpan index, int64_t low, int64_t high) const;
  template <typename IfTrue, typename IfFalse>
  Expr Choose(Expr condition, const IfTrue& if_true, const IfFalse& if_false) const {
    if (condition == True()) return if_true();
    if (condition == False()) return if_false();
    const Expr first = if_true();
    return Select(condition, first, if_false());
  }

  static Index Divide(const Index& index, int64_t divisor) {
    return formulas::Divide(index, divisor);
  }
  Expr True() const { return Pred(table(), true); }
  Expr False() const { return Pred(table(), false); }
  static Expr And(Expr a, Expr b) { return formulas::And(a, b); }
  Expr IsNonNegative(const Index& index) const { return formulas::IsNonNegative(table(), index); }

 private:
  ElementBuilder& builder_;
  const Term& term_;
};

inline Index OffsetOf(CoordinateSpan index, IntSpan sizes) {
  return meaning::Linearize<OpContext>(index, sizes);
}

}  // namespace hlov::formulas
