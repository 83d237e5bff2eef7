#include "hlov/proofs/values/terms/elements.h"

#include <list>

#include "hlov/proofs/values/formulas/binder.h"
#include "hlov/proofs/values/meanings/element_builder.h"

namespace hlov {
namespace {

using formulas::Expr;
using formulas::Promises;
using formulas::TermSet;
using Outcome = ElementComparison::Outcome;

// How far below two terms to look for what they share.
constexpr size_t kMaxSearchedTerms = 600;
// In formulas made. The first is a few milliseconds.
constexpr int64_t kQuickBudget = 20'000;
constexpr int64_t kThoroughBudget = 300'000;
constexpr int kMaxCuts = 64;
constexpr int64_t kMaxUnrolledTerms = 64;
constexpr int64_t kMaxEnumeratedElements = 256;
// Going through the elements is for the normal form. Z3 helps with only a few of them.
constexpr int kMaxEnumeratedQueries = 16;

// The root and the terms nearest below it, breadth first.
TermSet NearestSubterms(const Term& root) {
  Terms queue = {&root};
  TermSet seen = {&root};
  for (size_t next = 0; next < std::min(queue.size(), kMaxSearchedTerms); ++next) {
    if (queue[next]->is_unknown()) continue;
    for (const Term* operand : queue[next]->operands()) {
      if (seen.insert(operand).second) queue.push_back(operand);
    }
  }
  return seen;
}

// What both sides are built from rarely needs to be looked into. Ground terms are never cut, since
// a rewrite may rely on their values.
struct CutPoints {
  CutPoints(const Term& a, const Term& b) {
    const TermSet below_b = NearestSubterms(b);
    for (const Term* term : NearestSubterms(a)) {
      if (!below_b.contains(term) || term->is_ground) continue;
      shared.insert(term);
      if (term->kind == Term::Kind::kComposite) shared_composites.insert(term);
    }
  }

  TermSet shared;
  TermSet shared_composites;
  TermSet none;
};

struct Strategy {
  const TermSet* cut_points;
  bool expands = false;
  Promises promises_of_first = Promises::kMarked;
};

// The formulas of both terms under one strategy.
class Attempt {
 public:
  Attempt(const Term& a, const Term& b, const Strategy& strategy, const ElementQuestion& question)
      : a_(a),
        b_(b),
        nans_(question.nans),
        table_({.floats = question.floats,
                .distributes = strategy.expands,
                .cuts_at_known_folds = strategy.expands,
                .max_unrolled_terms = strategy.expands ? kMaxUnrolledTerms : 1},
               question.effort == Effort::kThorough ? kThoroughBudget : kQuickBudget),
        second_(table_, *strategy.cut_points, Promises::kMarked) {
    if (strategy.promises_of_first != Promises::kMarked)
      first_.emplace(table_, *strategy.cut_points, strategy.promises_of_first);
  }

  bool has_met_cut_point() const { return second_.has_met_cut_point(); }
  bool has_met_promise() const { return !second_.promises_met().empty(); }

  bool HaveOneNormalForm() {
    formulas::BoundIndex bound = BindIndex(table_, a_.shape.dimensions());
    Build(bound.index);
    if (AreSame()) return true;
    if (table_.normalization().cuts_at_known_folds && table_.simple_folds().size() > 2) {
      // The second term may be cut at folds of the first, which were not known yet.
      second_.Forget();
      Build(bound.index);
    }
    // A reshape may have left divisions that finer variables do without.
    bound.binder.bodies = {left_, right_, FromIndex(table_, ElementType::kS64, offset_)};
    SplitVariables(bound.binder);
    left_ = bound.binder.bodies[0];
    right_ = bound.binder.bodies[1];
    offset_ = IndexOf(bound.binder.bodies[2]);
    int cuts_left = kMaxCuts;
    return AreSameInEachCase({.variables = bound.binder.variables, .bodies = {left_, right_}},
                             cuts_left);
  }

  // About the formulas that were built last.
  ElementComparison AskSolver(const CheckOptions& options) {
    if (table_.has_given_up()) return {};
    formulas::SolverAnswer answer = AskIfEqual(left_, right_, offset_, nans_, options);
    if (answer.outcome != Outcome::kMayDiffer) return {.outcome = answer.outcome};
    const int64_t offset = std::clamp<int64_t>(answer.watched, 0, a_.shape.element_count() - 1);
    return {.outcome = answer.outcome,
            .hint = {.elements = std::move(answer.arguments),
                     .index = RowMajorIndex(offset, a_.shape.dimensions())}};
  }

  bool AreEqualAtEachIndex(const CheckOptions& options) {
    int queries = 0;
    for (int64_t offset = 0; offset < a_.shape.element_count(); ++offset) {
      const IntList index = RowMajorIndex(offset, a_.shape.dimensions());
      Build(formulas::Coordinates(index.begin(), index.end()));
      if (AreSame()) continue;
      ++queries;
      if (queries > kMaxEnumeratedQueries || AskSolver(options).outcome != Outcome::kEqual)
        return false;
    }
    return true;
  }

 private:
  void Build(formulas::CoordinateSpan index) {
    right_ = second_.At(b_, index);
    if (first_) first_->KeepPromises(second_.promises_met());
    left_ = (first_ ? *first_ : second_).At(a_, index);
    offset_ = formulas::OffsetOf(index, a_.shape.dimensions());
  }

  // Where a condition picks a part of the array, as in a concatenate, each part is compared alone.
  bool AreSameInEachCase(const formulas::Binder& sides, int& cuts_left) {
    if (table_.has_given_up()) return false;
    if (sides.bodies[0] == sides.bodies[1]) return true;
    if (cuts_left == 0) return false;
    --cuts_left;
    const std::optional<formulas::Cut> cut =
        FindCut(sides, [](const formulas::Cut&) { return true; });
    return cut && AreSameInEachCase(cut->lower, cuts_left) &&
           AreSameInEachCase(cut->upper, cuts_left);
  }

  bool AreSame() const { return left_ == right_ && !table_.has_given_up(); }

  const Term& a_;
  const Term& b_;
  const NanEquality nans_;
  formulas::FormulaTable table_;
  formulas::ElementBuilder second_;
  // Only if it differs from the second.
  std::optional<formulas::ElementBuilder> first_;
  Expr left_ = nullptr;
  Expr right_ = nullptr;
  formulas::Index offset_;
};

// Tries the normal forms of several strategies before any query, since they cost far less.
class Comparer {
 public:
  Comparer(const Term& a, const Term& b, const ElementQuestion& question,
           const CheckOptions& options)
      : a_(a), b_(b), question_(question), options_(options), cut_points_(a, b) {}

  ElementComparison Run() {
    if (TryNormalForms({.cut_points = &cut_points_.shared}, &cut_points_.shared_composites))
      return kEqual;
    if (question_.effort == Effort::kNormalForms) return {.outcome = Outcome::kMayDiffer};
    if (question_.effort == Effort::kQuick) return AskSolver();

    Strategy strategy = {.cut_points = &cut_points_.shared};
    if (attempts_.back().has_met_promise()) {
      strategy.promises_of_first = Promises::kDropped;
      if (TryNormalForms(strategy, &cut_points_.shared_composites)) return kEqual;
    }
    const size_t plain_attempts = attempts_.size();
    if (TryNormalForms({.cut_points = &cut_points_.shared, .expands = true}, &cut_points_.none))
      return kEqual;
    // Z3 is asked about only the widest of those, which are large.
    if (attempts_.size() > plain_attempts + 1) attempts_.erase(std::prev(attempts_.end(), 2));

    const bool is_small = a_.shape.element_count() <= kMaxEnumeratedElements;
    if (is_small && a_.shape.element_count() > 1) {
      strategy.cut_points = &cut_points_.shared_composites;
      if (Attempt(a_, b_, strategy, question_).AreEqualAtEachIndex(options_)) return kEqual;
    }
    return AskSolver();
  }

 private:
  inline static const ElementComparison kEqual = {.outcome = Outcome::kEqual};

  // With the strategy's cut points, and then with fewer if they hid anything.
  bool TryNormalForms(Strategy strategy, const TermSet* fewer_cut_points) {
    if (attempts_.emplace_back(a_, b_, strategy, question_).HaveOneNormalForm()) return true;
    const bool would_be_same = fewer_cut_points->size() == strategy.cut_points->size();
    if (!attempts_.back().has_met_cut_point() || would_be_same) return false;
    strategy.cut_points = fewer_cut_points;
    return attempts_.emplace_back(a_, b_, strategy, question_).HaveOneNormalForm();
  }

  // The last model has seen the most, and so makes the best hint.
  ElementComparison AskSolver() {
    ElementComparison best;
    for (Attempt& attempt : attempts_) {
      ElementComparison comparison = attempt.AskSolver(options_);
      if (comparison.outcome == Outcome::kEqual) return comparison;
      if (comparison.outcome == Outcome::kOutOfBudget) break;
      best = std::move(comparison);
    }
    return best;
  }

  const Term& a_;
  const Term& b_;
  const ElementQuestion& question_;
  const CheckOptions& options_;
  const CutPoints cut_points_;
  std::list<Attempt> attempts_;
};

}  // namespace

ElementComparison CompareElements(const Term& a, const Term& b, const ElementQuestion& question,
                                  const CheckOptions& options) {
  if (a.shape.element_count() == 0) return {.outcome = Outcome::kEqual};
  return Comparer(a, b, question, options).Run();
}

}  // namespace hlov
