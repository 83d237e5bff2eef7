#include "hlov/proofs/values/formulas/formula.h"

#include <cmath>
#include <numeric>

namespace hlov::formulas {
namespace {

using Kind = Formula::Kind;

// With factors and atoms of up to 2^60, the range of this many addends fits in an Int128.
constexpr size_t kMaxAddends = 32;
// Whatever walks a formula recurses.
constexpr int kMaxDepth = 1000;

Index Overflowed() { return kMaxIndex + 1; }
bool IsTooLarge(Int128 number) { return number > kMaxIndex || number < -kMaxIndex; }

// The bytes of all that tells one formula from another.
class Key {
 public:
  explicit Key(const Formula& formula) {
    Append(formula.kind, formula.type, formula.opcode, formula.number, formula.array);
    Append(static_cast<int64_t>(formula.range.high), formula.index.constant);
    Append(formula.index.addends.size());
    for (const Index::Addend& addend : formula.index.addends) Append(addend.atom, addend.factor);
    for (const Exprs* list : {&formula.operands, &formula.variables, &formula.reducers}) {
      Append(list->size());
      for (const Expr each : *list) Append(each);
    }
    for (const Monomial& monomial : formula.polynomial) {
      Append(IsFloat(formula.type) ? 0 : monomial.coefficient.bits, monomial.factors.size());
      for (const Monomial::Factor& factor : monomial.factors) Append(factor.base, factor.exponent);
    }
    bytes += formula.name;
    if (formula.value) {
      const absl::Span<const std::byte> bits = formula.value->bytes();
      bytes.append(reinterpret_cast<const char*>(bits.data()), bits.size());
    }
  }

  std::string bytes;

 private:
  template <typename... Fields>
  void Append(Fields... fields) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for what it points to.
    (bytes.append(reinterpret_cast<const char*>(&fields), sizeof(Fields)), ...);
  }
};

bool HaveSameRealCoefficients(const Formula& a, const Formula& b) {
  if (!IsFloat(a.type)) return true;
  return absl::c_equal(a.polynomial, b.polynomial, [](const Monomial& x, const Monomial& y) {
    const double distance = std::fabs(x.coefficient.value - y.coefficient.value);
    return distance <= x.coefficient.error + y.coefficient.error;
  });
}

// An entry that stands for several coefficients keeps only the values that all of them allow, so
// that one which is vague cannot join two that are not.
void NarrowCoefficients(Formula& entry, const Formula& other) {
  for (size_t i = 0; i < entry.polynomial.size(); ++i) {
    Coefficient& a = entry.polynomial[i].coefficient;
    const Coefficient& b = other.polynomial[i].coefficient;
    if (a.error == 0) continue;
    const double low = std::max(a.value - a.error, b.value - b.error);
    const double high = std::min(a.value + a.error, b.value + b.error);
    a.value = std::midpoint(low, high);
    a.error = std::max(high - low, 0.0) / 2;
  }
}

void Measure(Formula& formula) {
  if (formula.kind == Kind::kVariable || formula.kind == Kind::kParameter) {
    formula.free = {&formula};
    return;
  }
  for (const Expr child : ChildrenOf(formula)) {
    formula.height = std::max(formula.height, child->height);
    formula.depth = std::max(formula.depth, child->depth + 1);
    for (const Expr variable : child->free) {
      if (!absl::c_linear_search(formula.variables, variable)) formula.free.push_back(variable);
    }
  }
  if (formula.kind == Kind::kFold) ++formula.height;
  absl::c_sort(formula.free, HasSmallerId);
  formula.free.erase(std::unique(formula.free.begin(), formula.free.end()), formula.free.end());
}

}  // namespace

Index Index::Of(Expr atom) {
  if (atom->range.low == atom->range.high) return static_cast<int64_t>(atom->range.low);
  Index index;
  index.addends.push_back({.atom = atom, .factor = 1});
  return index;
}

int64_t Index::FactorOf(Expr atom) const {
  for (const Addend& addend : addends) {
    if (addend.atom == atom) return addend.factor;
  }
  return 0;
}

Index operator+(const Index& a, const Index& b) {
  if (a.overflowed || b.overflowed) return Overflowed();
  Index sum = a.constant + b.constant;
  sum.addends = a.addends;
  for (const Index::Addend& addend : b.addends) {
    const auto place = absl::c_find_if(
        sum.addends, [&](const Index::Addend& each) { return each.atom->id >= addend.atom->id; });
    if (place == sum.addends.end() || place->atom != addend.atom) {
      sum.addends.insert(place, addend);
      continue;
    }
    place->factor += addend.factor;
    if (IsTooLarge(place->factor)) return Overflowed();
    if (place->factor == 0) sum.addends.erase(place);
  }
  return sum.addends.size() > kMaxAddends ? Overflowed() : sum;
}

Index operator*(const Index& a, int64_t factor) {
  if (factor == 0) return 0;
  if (a.overflowed || IsTooLarge(Int128{a.constant} * factor)) return Overflowed();
  Index product = a.constant * factor;
  for (const Index::Addend& addend : a.addends) {
    if (IsTooLarge(Int128{addend.factor} * factor)) return Overflowed();
    product.addends.push_back({.atom = addend.atom, .factor = addend.factor * factor});
  }
  return product;
}

Exprs ChildrenOf(const Formula& formula) {
  Exprs children = formula.operands;
  for (const Index::Addend& addend : formula.index.addends) children.push_back(addend.atom);
  for (const Monomial& monomial : formula.polynomial) {
    for (const Monomial::Factor& factor : monomial.factors) children.push_back(factor.base);
  }
  return children;
}

bool DependsOnAny(Expr formula, absl::Span<const Expr> variables) {
  return absl::c_find_first_of(formula->free, variables) != formula->free.end();
}

Expr FormulaTable::Intern(Formula formula) {
  if (budget_ > 0) --budget_;
  if (formula.index.overflowed || IsTooLarge(formula.range.low) || IsTooLarge(formula.range.high)) {
    GiveUp();
    formula.range = {};
  }
  if (IsReal(formula.type)) formula.type = ElementType::kF64;

  absl::InlinedVector<Formula*, 1>& alike = interned_[Key(formula).bytes];
  for (Formula* known : alike) {
    if (!HaveSameRealCoefficients(*known, formula)) continue;
    NarrowCoefficients(*known, formula);
    return known;
  }
  Formula& added = formulas_.emplace_back(std::move(formula));
  added.table = this;
  added.id = static_cast<int>(formulas_.size());
  added.free.clear();
  added.height = 0;
  added.depth = 0;
  Measure(added);
  if (added.depth > kMaxDepth) GiveUp();
  alike.push_back(&added);
  if (added.variables.size() == 1) simple_folds_.push_back(&added);
  return &added;
}

Expr FormulaTable::NewVariable(int64_t size) {
  ++variable_count_;
  return Intern({.kind = Kind::kVariable, .number = variable_count_, .range = {0, size - 1}});
}

Expr FormulaTable::BoundVariable(int height, int position, int64_t size) {
  return Intern({.kind = Kind::kVariable,
                 .name = absl::StrCat(height, ".", position),
                 .range = {0, size - 1}});
}

}  // namespace hlov::formulas
