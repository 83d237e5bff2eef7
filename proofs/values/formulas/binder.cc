#include "hlov/proofs/values/formulas/binder.h"

#include "hlov/proofs/values/formulas/substitution.h"

namespace hlov::formulas {
namespace {

using Kind = Formula::Kind;

// The formulas in the bodies whose index has one of the variables as an addend. A variable occurs
// in no other way.
Exprs UsesOf(const Binder& binder) {
  Exprs uses;
  absl::flat_hash_set<Expr> seen;
  std::vector<Expr> stack(binder.bodies.begin(), binder.bodies.end());
  while (!stack.empty()) {
    const Expr formula = stack.back();
    stack.pop_back();
    if (!DependsOnAny(formula, binder.variables) || !seen.insert(formula).second) continue;
    const auto is_addend = [&](Expr variable) { return formula->index.FactorOf(variable) != 0; };
    if (absl::c_any_of(binder.variables, is_addend)) uses.push_back(formula);
    absl::c_copy(ChildrenOf(*formula), std::back_inserter(stack));
  }
  return uses;
}

void Replace(Binder& binder, Expr variable, const Index& value) {
  Substitution substitution;
  substitution.Set(variable, value);
  binder.bodies = substitution(binder.bodies);
}

bool HasGivenUp(const Binder& binder) { return binder.bodies[0]->table->has_given_up(); }

// If the two occur only as `size(minor) * major + minor`, one variable can stand for that.
bool TryToMerge(Binder& binder, const Exprs& uses, size_t major_position, size_t minor_position) {
  const Expr major = binder.variables[major_position];
  const Expr minor = binder.variables[minor_position];
  const Int128 size = Int128{major->size()} * minor->size();
  if (size > kMaxValue) return false;
  for (const Expr use : uses) {
    if (use->index.FactorOf(major) != Int128{use->index.FactorOf(minor)} * minor->size())
      return false;
  }
  const Expr merged = major->table->NewVariable(static_cast<int64_t>(size));
  // `minor` leaves its range, but every sum that has it takes just the values that it took.
  Substitution substitution;
  substitution.Set(major, 0);
  substitution.Set(minor, Index::Of(merged));
  binder.bodies = substitution(binder.bodies);
  binder.variables[minor_position] = merged;
  binder.variables.erase(binder.variables.begin() + major_position);
  return true;
}

bool MergeOnePair(Binder& binder, Order order) {
  if (binder.variables.size() < 2) return false;
  const Exprs uses = UsesOf(binder);
  for (size_t major = 0; major < binder.variables.size(); ++major) {
    for (size_t minor = 0; minor < binder.variables.size(); ++minor) {
      const bool is_allowed = order == Order::kIsFree ? minor != major : minor == major + 1;
      if (is_allowed && TryToMerge(binder, uses, major, minor)) return true;
    }
  }
  return false;
}

// Where a variable is used, in terms that do not depend on the names of variables.
struct Occurrence {
  // The id of the array that is read, or else past all of those.
  int64_t place;
  int64_t stride;
  bool is_reversed;

  auto operator<=>(const Occurrence&) const = default;
};

std::vector<Occurrence> OccurrencesOf(Expr variable, const Exprs& uses) {
  constexpr int64_t kPastAllArrays = int64_t{1} << 32;
  std::vector<Occurrence> occurrences;
  for (const Expr use : uses) {
    const int64_t factor = use->index.FactorOf(variable);
    if (factor == 0) continue;
    const int64_t place =
        use->array ? use->array->id : kPastAllArrays + static_cast<int>(use->kind);
    occurrences.push_back({.place = place, .stride = std::abs(factor), .is_reversed = factor < 0});
  }
  absl::c_sort(occurrences);
  return occurrences;
}

}  // namespace

int64_t Binder::term_count() const {
  Int128 count = 1;
  for (const Expr variable : variables)
    count = std::min<Int128>(count * variable->size(), kMaxIndex);
  return static_cast<int64_t>(count);
}

BoundIndex BindIndex(FormulaTable& table, IntSpan sizes) {
  BoundIndex bound;
  for (const int64_t size : sizes) {
    if (size == 1) {
      bound.index.emplace_back(0);
      continue;
    }
    bound.binder.variables.push_back(table.NewVariable(size));
    bound.index.push_back(Index::Of(bound.binder.variables.back()));
  }
  return bound;
}

std::optional<Split> FindSplit(const Binder& binder) {
  Exprs uses = UsesOf(binder);
  // Inner divisions first, since removing one may show how to remove those around it.
  absl::c_sort(uses, HasSmallerId);
  for (const Expr use : uses) {
    if (use->kind != Kind::kQuotient) continue;
    for (size_t position = 0; position < binder.variables.size(); ++position) {
      const int64_t size = binder.variables[position]->size();
      const int64_t stride = std::abs(use->index.FactorOf(binder.variables[position]));
      if (stride == 0 || use->number % stride != 0) continue;
      const int64_t minor_size = use->number / stride;
      if (minor_size > 1 && minor_size < size && size % minor_size == 0)
        return Split{.position = position, .minor_size = minor_size};
    }
  }
  return std::nullopt;
}

void SplitVariables(Binder& binder) {
  while (!HasGivenUp(binder)) {
    const std::optional<Split> split = FindSplit(binder);
    if (!split) return;
    const Expr whole = binder.variables[split->position];
    const Expr major = whole->table->NewVariable(whole->size() / split->minor_size);
    const Expr minor = whole->table->NewVariable(split->minor_size);
    Replace(binder, whole, Index::Of(major) * split->minor_size + Index::Of(minor));
    binder.variables[split->position] = minor;
    binder.variables.insert(binder.variables.begin() + split->position, major);
  }
}

void MergeVariables(Binder& binder, Order order) {
  bool has_merged = true;
  while (has_merged && !HasGivenUp(binder)) has_merged = MergeOnePair(binder, order);
}

Binder Restricted(Binder binder, Expr variable, int64_t begin, int64_t end) {
  const Expr narrower = variable->table->NewVariable(end - begin);
  Replace(binder, variable, Index::Of(narrower) + begin);
  const auto place = absl::c_find(binder.variables, variable);
  *place = narrower;
  if (narrower->size() == 1) binder.variables.erase(place);
  return binder;
}

std::optional<Cut> FindCut(const Binder& binder, absl::FunctionRef<bool(const Cut&)> accept) {
  for (const Expr use : UsesOf(binder)) {
    if (HasGivenUp(binder)) break;
    if (use->kind != Kind::kNonNegative || use->index.addends.size() != 1) continue;
    // The normal form of such a condition is `k - first >= 0` or `last - k >= 0`.
    const auto [variable, factor] = use->index.addends[0];
    const int64_t boundary = factor > 0 ? -use->index.constant : use->index.constant + 1;
    if (boundary <= 0 || boundary >= variable->size()) continue;
    Cut cut = {.lower = Restricted(binder, variable, 0, boundary),
               .upper = Restricted(binder, variable, boundary, variable->size())};
    if (accept(cut)) return cut;
  }
  return std::nullopt;
}

void SortVariables(Binder& binder) {
  const Exprs uses = UsesOf(binder);
  absl::flat_hash_map<Expr, std::vector<Occurrence>> occurrences;
  for (const Expr variable : binder.variables) {
    std::vector<Occurrence> found = OccurrencesOf(variable, uses);
    if (!found.empty() && found[0].is_reversed)
      Replace(binder, variable, Index(variable->size() - 1) - Index::Of(variable));
    for (Occurrence& occurrence : found) occurrence.is_reversed = false;
    occurrences[variable] = std::move(found);
  }
  absl::c_stable_sort(binder.variables, [&](Expr a, Expr b) {
    if (a->size() != b->size()) return a->size() < b->size();
    return occurrences.at(a) < occurrences.at(b);
  });
}

Exprs BodiesAt(const Binder& binder, int64_t term) {
  Substitution substitution;
  for (auto variable = binder.variables.rbegin(); variable != binder.variables.rend(); ++variable) {
    substitution.Set(*variable, term % (*variable)->size());
    term /= (*variable)->size();
  }
  return substitution(binder.bodies);
}

Expr Close(Formula fold, const Binder& binder) {
  FormulaTable& table = *binder.bodies[0]->table;
  int height = 1;
  for (const Expr body : binder.bodies) height = std::max(height, body->height + 1);
  Substitution rename;
  fold.kind = Kind::kFold;
  fold.variables.clear();
  for (const Expr variable : binder.variables) {
    const int position = static_cast<int>(fold.variables.size());
    fold.variables.push_back(table.BoundVariable(height, position, variable->size()));
    rename.Set(variable, Index::Of(fold.variables.back()));
  }
  fold.operands = rename(binder.bodies);
  // A fold inside that had grown to this height would have captured the variables.
  for (const Expr body : fold.operands) {
    if (body->height >= height) table.GiveUp();
  }
  return table.Intern(std::move(fold));
}

Exprs Open(Expr fold, const Exprs& variables) {
  Substitution rename;
  for (size_t i = 0; i < variables.size(); ++i)
    rename.Set(fold->variables[i], Index::Of(variables[i]));
  return rename(fold->operands);
}

Binder Open(Expr fold) {
  Binder binder;
  for (const Expr bound : fold->variables)
    binder.variables.push_back(fold->table->NewVariable(bound->size()));
  binder.bodies = Open(fold, binder.variables);
  return binder;
}

}  // namespace hlov::formulas
