#include "hlov/proofs/values/formulas/folds.h"

#include <set>

#include "hlov/proofs/values/formulas/indices.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/scalars.h"
#include "hlov/proofs/values/formulas/substitution.h"

namespace hlov::formulas {
namespace {

using Kind = Formula::Kind;
using enum Opcode;

bool IsFoldOf(Expr formula, Opcode opcode) {
  return formula->kind == Kind::kFold && formula->opcode == opcode;
}

bool ShouldUnroll(const Binder& binder) {
  return binder.term_count() <= binder.bodies[0]->table->normalization().max_unrolled_terms;
}

// Folds of one op that is associative and commutative.
class UnorderedFold {
 public:
  UnorderedFold(FormulaTable& table, Opcode opcode, ElementType type)
      : table_(table), opcode_(opcode), type_(type) {}

  Expr Over(const Binder& binder) const {
    const Expr body = binder.bodies[0];
    if (binder.variables.empty() || table_.has_given_up()) return body;
    if (opcode_ == kAdd) return SumOfPolynomial(binder.variables, body);
    if (!body->Is(opcode_)) return OverOneTerm(binder);
    Expr total = Identity();
    for (const Expr part : body->operands) total = Combine(total, Over({binder.variables, {part}}));
    return total;
  }

 private:
  Expr Identity() const { return IdentityOf(table_, opcode_, type_); }
  Expr Combine(Expr a, Expr b) const { return Apply(opcode_, type_, {a, b}); }

  Expr SumOfPolynomial(const Exprs& variables, Expr body) const {
    Expr total = Identity();
    for (const Monomial& monomial : AsPolynomial(body))
      total = Combine(total, SumOfMonomial(variables, monomial));
    return total;
  }

  // Factors that share no variable are summed apart: the sum of c * a[i] * b[j] over i, j and k is
  // c * size(k) * sum(a) * sum(b).
  Expr SumOfMonomial(Exprs variables, Monomial rest) const {
    Expr product = WholeNumber(table_, type_, 1);
    while (!variables.empty()) {
      Binder group = {.variables = {variables[0]}};
      const Monomial factors = TakeConnectedFactors(variables, rest, group.variables);
      Expr sum = WholeNumber(table_, type_, group.variables[0]->size());
      if (!factors.factors.empty()) {
        group.bodies = {FromMonomial(table_, type_, factors)};
        const bool has_several_terms = AsPolynomial(group.bodies[0]).size() > 1;
        sum = has_several_terms ? Over(group) : OverOneTerm(group);
      }
      product = Multiply(type_, product, sum);
    }
    return Multiply(type_, product, FromMonomial(table_, type_, std::move(rest)));
  }

  // Moves from `rest` and `variables` all that `group` is connected to through shared variables.
  static Monomial TakeConnectedFactors(Exprs& variables, Monomial& rest, Exprs& group) {
    const auto is_connected = [&](const Monomial::Factor& factor) {
      return DependsOnAny(factor.base, group);
    };
    for (size_t known = 0; known < group.size(); ++known) {
      for (const Monomial::Factor& factor : rest.factors) {
        if (!DependsOnAny(factor.base, {group[known]})) continue;
        for (const Expr variable : variables) {
          if (DependsOnAny(factor.base, {variable}) && !absl::c_linear_search(group, variable))
            group.push_back(variable);
        }
      }
    }
    Monomial taken;
    absl::c_copy_if(rest.factors, std::back_inserter(taken.factors), is_connected);
    rest.factors.erase(std::remove_if(rest.factors.begin(), rest.factors.end(), is_connected),
                       rest.factors.end());
    for (const Expr variable : group) variables.erase(absl::c_find(variables, variable));
    return taken;
  }

  // The same fold with the variables of an inner one added. None if there is no such inner fold.
  std::optional<Binder> MergedWithInner(const Binder& binder) const {
    Expr inner = binder.bodies[0];
    Monomial outside;
    if (opcode_ == kAdd) {
      outside = AsPolynomial(inner)[0];
      const auto is_sum = [](const Monomial::Factor& factor) {
        return IsFoldOf(factor.base, kAdd) && factor.exponent == 1;
      };
      const int64_t sums = absl::c_count_if(outside.factors, is_sum);
      if (sums == 0 || (sums > 1 && !table_.normalization().distributes)) return std::nullopt;
      const auto first = absl::c_find_if(outside.factors, is_sum);
      inner = first->base;
      outside.factors.erase(first);
    }
    if (!IsFoldOf(inner, opcode_)) return std::nullopt;
    Binder merged = Open(inner);
    merged.variables.insert(merged.variables.begin(), binder.variables.begin(),
                            binder.variables.end());
    if (opcode_ == kAdd)
      merged.bodies[0] = Multiply(type_, merged.bodies[0], FromMonomial(table_, type_, outside));
    return merged;
  }

  // For a body that is not itself an application of the op.
  Expr OverOneTerm(Binder binder) const {
    const Expr body = binder.bodies[0];
    if (body == Identity()) return body;
    if (IsIdempotent(opcode_)) {
      const auto is_unused = [&](Expr variable) { return !DependsOnAny(body, {variable}); };
      binder.variables.erase(
          std::remove_if(binder.variables.begin(), binder.variables.end(), is_unused),
          binder.variables.end());
    }
    if (ShouldUnroll(binder)) {
      Expr total = Identity();
      for (int64_t term = 0; term < binder.term_count(); ++term)
        total = Combine(total, BodiesAt(binder, term)[0]);
      return total;
    }
    if (const std::optional<Binder> merged = MergedWithInner(binder)) return Over(*merged);

    // Splitting can take a body apart, and merging can leave a condition on one variable.
    const size_t unsplit_count = binder.variables.size();
    SplitVariables(binder);
    if (binder.variables.size() > unsplit_count) return Over(binder);
    if (opcode_ == kAdd && AsPolynomial(binder.bodies[0]).size() != 1) return Over(binder);
    SortVariables(binder);
    MergeVariables(binder, Order::kIsFree);
    if (const std::optional<Cut> cut = FindCut(binder, [](const Cut&) { return true; }))
      return Combine(Over(cut->lower), Over(cut->upper));
    SortVariables(binder);
    if (const Expr in_parts = CutAtKnownFold(binder)) return in_parts;
    return Close({.type = type_, .opcode = opcode_}, binder);
  }

  // A sum over slices has no condition to show where the whole is to be cut. Null if nothing does.
  Expr CutAtKnownFold(const Binder& binder) const {
    if (!table_.normalization().cuts_at_known_folds || binder.variables.size() != 1) return nullptr;
    const Expr variable = binder.variables[0];
    const Exprs known_folds = table_.simple_folds();
    for (const Expr known : known_folds) {
      const int64_t size = known->variables[0]->size();
      if (known->opcode != opcode_ || size >= variable->size() || table_.has_given_up()) continue;
      const Binder first = Restricted(binder, variable, 0, size);
      if (Open(known, first.variables) == first.bodies)
        return Combine(known, Over(Restricted(binder, variable, size, variable->size())));
    }
    return nullptr;
  }

  FormulaTable& table_;
  const Opcode opcode_;
  const ElementType type_;
};

// The arrays that `roots` need, directly or through each other, in order. `formulas` has one for
// each array, or none.
IntList NeededArrays(std::set<int64_t> needed, const Exprs& roots, const Exprs& formulas) {
  std::vector<Expr> stack(roots.begin(), roots.end());
  while (!stack.empty()) {
    const Expr formula = stack.back();
    stack.pop_back();
    for (const Expr parameter : formula->free) {
      const int64_t array = parameter->number / 2;
      if (needed.insert(array).second && !formulas.empty()) stack.push_back(formulas[array]);
    }
  }
  return {needed.begin(), needed.end()};
}

// Numbers the parameters of a closed formula as if only `arrays` were folded.
Expr Renumbered(Expr formula, const IntList& arrays) {
  Substitution renumber;
  for (const Expr parameter : formula->free) {
    const int64_t number = 2 * PositionOf(arrays, parameter->number / 2) + parameter->number % 2;
    renumber.SetParameter(parameter, Parameter(*formula->table, parameter->type, number));
  }
  return renumber(formula);
}

// The places among the operands of a fold of kReduce.
constexpr int kGuard = 0;
constexpr int kFirstElement = 1;

// The accumulators after one term. `bodies` are the operands of a fold of kReduce at that term.
Exprs Step(const Exprs& reducers, const Exprs& accumulators, const Exprs& bodies) {
  Exprs next;
  for (size_t array = 0; array < reducers.size(); ++array) {
    Substitution apply;
    for (const Expr parameter : reducers[array]->free) {
      const int64_t source = parameter->number / 2;
      apply.SetParameter(parameter, parameter->number % 2 == 0 ? accumulators[source]
                                                               : bodies[kFirstElement + source]);
    }
    next.push_back(Select(bodies[kGuard], apply(reducers[array]), accumulators[array]));
  }
  return next;
}

// A float sum that starts at +0 is never -0, so adding +0 is the same as skipping a term.
void GuardZeroTerms(const Formula& fold, Binder& binder) {
  FormulaTable& table = *binder.bodies[0]->table;
  if (fold.reducers.size() != 1 || !IsIeeeFloat(fold.type) || table.IsReal(fold.type)) return;
  const Expr zero = Number(table, fold.type, 0);
  const Expr sum =
      Apply(kAdd, fold.type, {Parameter(table, fold.type, 0), Parameter(table, fold.type, 1)});
  if (fold.reducers[0] != sum || binder.bodies.back() != zero) return;
  Expr& guard = binder.bodies[kGuard];
  Expr& element = binder.bodies[kFirstElement];
  while (element->Is(kSelect)) {
    const Exprs& select = element->operands;
    if (select[1] != zero && select[2] != zero) break;
    guard = And(guard, select[2] == zero ? select[0] : Not(select[0]));
    element = select[2] == zero ? select[1] : select[2];
  }
}

Expr OrderedFold(const Formula& fold, Binder binder) {
  FormulaTable& table = *binder.bodies[0]->table;
  const Expr never = Pred(table, false);
  Exprs accumulators(binder.bodies.end() - fold.reducers.size(), binder.bodies.end());
  if (binder.bodies[kGuard] == never || table.has_given_up()) return accumulators[fold.number];
  if (fold.name.empty() && ShouldUnroll(binder)) {
    for (int64_t term = 0; term < binder.term_count(); ++term)
      accumulators = Step(fold.reducers, accumulators, BodiesAt(binder, term));
    return accumulators[fold.number];
  }

  GuardZeroTerms(fold, binder);
  SplitVariables(binder);
  MergeVariables(binder, Order::kMatters);
  const std::optional<Cut> cut = FindCut(binder, [&](const Cut& each) {
    return each.lower.bodies[kGuard] == never || each.upper.bodies[kGuard] == never;
  });
  if (cut) return OrderedFold(fold, cut->lower.bodies[kGuard] == never ? cut->upper : cut->lower);
  return Close(fold, binder);
}

}  // namespace

std::optional<Opcode> UnorderedOpOf(Expr reducer, ElementType type) {
  FormulaTable& table = *reducer->table;
  const Exprs parameters = {Parameter(table, type, 0), Parameter(table, type, 1)};
  for (const Opcode opcode : {kAnd, kOr, kXor, kAdd, kMultiply, kMaximum, kMinimum}) {
    if (IdentityOf(table, opcode, type) && reducer == Apply(opcode, type, parameters))
      return opcode;
  }
  return std::nullopt;
}

Expr Fold(const Reduce& reduce, int array, ElementType type) {
  FormulaTable& table = *reduce.guard->table;
  if (table.has_given_up()) return reduce.initial[array];
  const IntList arrays = NeededArrays({array}, {reduce.reducers[array]}, reduce.reducers);
  Formula fold = {.type = type,
                  .opcode = kReduce,
                  .number = PositionOf(arrays, array),
                  .name = reduce.promises};
  for (const int64_t each : arrays)
    fold.reducers.push_back(Renumbered(reduce.reducers[each], arrays));

  const std::optional<Opcode> opcode =
      arrays.size() == 1 ? UnorderedOpOf(fold.reducers[0], type) : std::nullopt;
  const bool is_one_update = reduce.uses_initial_once && reduce.variables.empty();
  if (opcode && !is_one_update && reduce.promises.empty()) {
    const Expr identity = IdentityOf(table, *opcode, type);
    const Expr initial = reduce.initial[array];
    if (initial == identity || IsIdempotent(*opcode) || reduce.uses_initial_once) {
      const Expr body = Select(reduce.guard, reduce.elements[array], identity);
      const Expr folded = UnorderedFold(table, *opcode, type).Over({reduce.variables, {body}});
      return Apply(*opcode, type, {initial, folded});
    }
  }
  Binder binder = {.variables = reduce.variables, .bodies = {reduce.guard}};
  for (const int64_t each : arrays) binder.bodies.push_back(reduce.elements[each]);
  for (const int64_t each : arrays) binder.bodies.push_back(reduce.initial[each]);
  return OrderedFold(fold, std::move(binder));
}

Index SortedFrom(Expr variable, const Exprs& keys, Expr less, const Index& position) {
  if (less->table->has_given_up()) return 0;
  const IntList used = NeededArrays({}, {less}, {});
  Binder binder = {.variables = {variable}};
  for (const int64_t key : used) binder.bodies.push_back(keys[key]);
  binder.bodies.push_back(FromIndex(*less->table, ElementType::kS64, position));
  const Expr source = Close({.opcode = kSort, .reducers = {Renumbered(less, used)}}, binder);
  return Clamp(IndexOf(source), 0, variable->size() - 1);
}

Expr Refold(const Formula& fold, Binder binder) {
  if (fold.opcode == kSort) return Close(fold, binder);
  if (fold.opcode == kReduce) return OrderedFold(fold, std::move(binder));
  return UnorderedFold(*fold.table, fold.opcode, fold.type).Over(binder);
}

}  // namespace hlov::formulas
