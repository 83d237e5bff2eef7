#include "hlov/proofs/values/meanings/element_builder.h"

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/binder.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/substitution.h"
#include "hlov/proofs/values/meanings/op_meanings.h"

namespace hlov::formulas {
namespace {

// Bounds the recursion. What lies deeper stays opaque.
constexpr int kMaxDepth = 300;
// A larger constant is not searched for a pattern.
constexpr int64_t kMaxSearchedElements = 4096;

std::vector<int64_t> KeyOf(CoordinateSpan index) {
  std::vector<int64_t> key;
  for (const Index& coordinate : index) {
    key.push_back(coordinate.constant);
    key.push_back(std::ssize(coordinate.addends));
    for (const auto& [atom, factor] : coordinate.addends) key.insert(key.end(), {atom->id, factor});
  }
  return key;
}

// The element as a whole number, if it is a small one. A float's sign of zero is not looked at.
std::optional<int64_t> WholeNumberAt(const Literal& value, int64_t i) {
  constexpr double kLimit = 1e12;
  const double number =
      IsFloat(value.type()) ? value.Real(i) : static_cast<double>(IntegerAt(value, i));
  if (!(std::fabs(number) < kLimit) || number != std::floor(number)) return std::nullopt;
  return static_cast<int64_t>(number);
}

// For a constant that is an affine function of its index, as a folded iota is: the step in each
// dimension, and last the first element.
std::optional<IntList> AffineSteps(const Literal& value) {
  const std::optional<int64_t> first = WholeNumberAt(value, 0);
  if (!first || value.size() > kMaxSearchedElements) return std::nullopt;
  const Shape shape = value.shape().WithRowMajorLayouts();
  IntList steps(shape.rank(), 0);
  for (int64_t d = 0; d < shape.rank(); ++d) {
    if (shape.dimension(d) > 1)
      steps[d] = WholeNumberAt(value, shape.strides()[d]).value_or(0) - *first;
  }
  for (int64_t i = 0; i < value.size(); ++i) {
    const int64_t expected =
        absl::c_inner_product(RowMajorIndex(i, shape.dimensions()), steps, *first);
    if (WholeNumberAt(value, i) != expected) return std::nullopt;
  }
  steps.push_back(*first);
  return steps;
}

}  // namespace

ElementBuilder::ElementBuilder(FormulaTable& table, const TermSet& cut_points, Promises promises)
    : shared_(std::make_shared<Shared>(
          Shared{.table = table, .cut_points = cut_points, .promises = promises})) {}

ElementBuilder::ElementBuilder(ElementBuilder& parent, Bindings bindings)
    : shared_(parent.shared_),
      root_(parent.root_ ? parent.root_ : &parent),
      bindings_(std::move(bindings)) {}

Expr ElementBuilder::At(const Term& term, CoordinateSpan index) {
  if (root_ && !term.is_open) return root_->At(term, index);
  Coordinates simplified(index.begin(), index.end());
  for (size_t d = 0; d < index.size(); ++d) {
    if (index[d].overflowed) shared_->table.GiveUp();
    if (term.shape.dimension(d) == 1) simplified[d] = 0;
  }
  if (shared_->table.has_given_up()) return Opaque(term, simplified);

  std::pair key(&term, KeyOf(simplified));
  if (const auto known = built_.find(key); known != built_.end()) return known->second;
  ++shared_->depth;
  const Expr element = Build(term, simplified);
  --shared_->depth;
  built_.emplace(std::move(key), element);
  return element;
}

Expr ElementBuilder::Build(const Term& term, CoordinateSpan index) {
  if (term.shape.element_count() == 0) return Number(shared_->table, term.shape.type(), 1);
  if (term.kind == Term::Kind::kConstant) return OfConstant(term, index);
  if (term.kind == Term::Kind::kVariable) return OfVariable(term, index);
  if (term.kind == Term::Kind::kUninterpreted || shared_->depth > kMaxDepth)
    return Opaque(term, index);
  if (!root_ && shared_->cut_points.contains(&term)) {
    shared_->has_met_cut_point = true;
    return Opaque(term, index);
  }
  if (term.kind == Term::Kind::kChoice) return OfChoice(term, index);
  const Expr element = term.written_dimension ? OfWrittenRows(term, index) : OfOp(term, index);
  return element ? element : Opaque(term, index);
}

Expr ElementBuilder::Opaque(const Term& term, CoordinateSpan index) {
  if (root_) has_lost_a_binding_ = true;
  return Read(shared_->table, term, OffsetOf(index, term.shape.dimensions()));
}

Expr ElementBuilder::OfVariable(const Term& term, CoordinateSpan index) {
  FormulaTable& table = shared_->table;
  if (term.parameter && *term.parameter < std::ssize(bindings_.parameters) && index.empty()) {
    const Expr argument = bindings_.parameters[*term.parameter];
    if (argument->type == (table.IsReal(term.shape.type()) ? ElementType::kF64 : term.shape.type()))
      return argument;
  }
  if (&term == bindings_.trip) return FromIndex(table, ElementType::kS64, bindings_.trip_number);
  if (root_ || !term.trip_count) return Opaque(term, index);
  const Expr trip = table.Intern(
      {.kind = Formula::Kind::kVariable, .array = &term, .range = {0, *term.trip_count - 1}});
  return FromIndex(table, ElementType::kS64, Index::Of(trip));
}

Expr ElementBuilder::OfConstant(const Term& term, CoordinateSpan index) {
  FormulaTable& table = shared_->table;
  const Literal& value = term.value;
  if (value.IsSplat()) return Constant(table, value);
  const auto [entry, is_new] = shared_->affine_constants.try_emplace(&term);
  if (is_new && IsRing(table, value.type())) entry->second = AffineSteps(value);
  const std::optional<IntList>& steps = entry->second;
  if (!steps) return Read(table, term, OffsetOf(index, term.shape.dimensions()));
  Index affine = steps->back();
  for (size_t d = 0; d < index.size(); ++d) affine = affine + index[d] * (*steps)[d];
  return FromIndex(table, value.type(), affine);
}

// A true pred takes the first of two branches. An integer out of range takes the last branch.
Expr ElementBuilder::OfChoice(const Term& term, CoordinateSpan index) {
  const Expr selector = At(*term.arguments[0], {});
  const auto branches = absl::MakeConstSpan(term.arguments).subspan(1);
  Expr chosen = At(*branches.back(), index);
  for (int64_t branch = std::ssize(branches) - 2; branch >= 0; --branch) {
    Expr is_taken = selector;
    if (!IsPred(selector->type))
      is_taken =
          Relate(Relation::kEqual, selector, WholeNumber(shared_->table, selector->type, branch));
    chosen = Select(is_taken, At(*branches[branch], index), chosen);
  }
  return chosen;
}

Expr ElementBuilder::OfOp(const Term& term, CoordinateSpan index) {
  OpContext context(*this, term.leaf ? *term.arguments[0] : term);
  return ElementOf(context, term.leaf.value_or(0), index);
}

// The element in row r is what trip r wrote there. Variables that are known to be in bounds stand
// in for the index at first, so that the trip is seen to write and the old array drops out.
Expr ElementBuilder::OfWrittenRows(const Term& term, CoordinateSpan index) {
  FormulaTable& table = shared_->table;
  const Term& trip = *term.arguments[2];
  const int64_t dimension = *term.written_dimension;
  IntList sizes = term.shape.dimensions();
  sizes[dimension] = std::min(sizes[dimension], *trip.trip_count);
  const BoundIndex written = BindIndex(table, sizes);
  ElementBuilder in_trip(*this, {.trip = &trip, .trip_number = written.index[dimension]});
  const Expr value = in_trip.At(*term.arguments[1], written.index);
  if (in_trip.has_lost_a_binding_) return nullptr;

  Substitution place;
  for (size_t d = 0; d < index.size(); ++d) {
    if (sizes[d] > 1) place.Set(written.index[d].addends[0].atom, index[d]);
  }
  if (sizes[dimension] == term.shape.dimension(dimension)) return place(value);
  const Expr is_past_last_trip = IsNonNegative(table, index[dimension] - sizes[dimension]);
  const Expr initial = At(*term.arguments[0], index);
  return Select(is_past_last_trip, initial, place(value));
}

std::optional<Index> OpContext::only_window() const {
  if (!term_.only_window) return std::nullopt;
  return IndexOf(builder_.At(*term_.only_window, {}));
}

std::optional<Exprs> OpContext::Call(int first, int count, const Exprs& arguments) const {
  ElementBuilder in_callee(builder_, {.parameters = arguments});
  const size_t first_argument = term_.operands().size() + first;
  Exprs results;
  for (int i = 0; i < count; ++i)
    results.push_back(in_callee.At(*term_.arguments[first_argument + i], {}));
  if (in_callee.has_lost_a_binding_) return std::nullopt;
  return results;
}

bool OpContext::IsMarked(absl::string_view promise) const {
  ElementBuilder::Shared& shared = *builder_.shared_;
  shared.promises_met.emplace(promise);
  return shared.promises == Promises::kMarked || shared.promises_kept.contains(promise);
}

Expr OpContext::Promised(absl::string_view promise, Expr value) const {
  return IsMarked(promise) ? UninterpretedOp(std::string(promise), value->type, {value}) : value;
}

Index OpContext::ClampedIndex(int operand, CoordinateSpan index, int64_t low, int64_t high) const {
  if (low == high) return low;
  Expr start = Read(operand, index);
  const size_t vector_size =
      op()[attr::kIndicesAreSorted] ? IndexedWindows(op()).started.size() : 0;
  const bool has_several_vectors =
      std::cmp_greater(op().operand_shape(operand).element_count(), vector_size);
  if (vector_size > 0 && has_several_vectors) {
    // The promise is about the whole array, so the mark names that.
    const Term* indices = term_.arguments[operand];
    while (indices->kind == Term::Kind::kByElement && indices->op->Is(Opcode::kReshape))
      indices = indices->arguments[0];
    start = Promised(absl::StrCat("sorted ", indices->id, " by ", vector_size), start);
  }
  return Clamp(IndexOf(start), low, high);
}

}  // namespace hlov::formulas
