#include "hlov/proofs/values/formulas/indices.h"

#include <numeric>

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {
namespace {

using Kind = Formula::Kind;

Int128 FloorDivide(Int128 number, Int128 divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}

FormulaTable& TableOf(const Index& index) { return *index.addends[0].atom->table; }

Range RangeByAddends(const Index& index) {
  Range range = {index.constant, index.constant};
  for (const auto& [atom, factor] : index.addends) {
    range.low += factor * (factor > 0 ? atom->range.low : atom->range.high);
    range.high += factor * (factor > 0 ? atom->range.high : atom->range.low);
  }
  return range;
}

// `index` is `divisor * quotient + rest`, where `rest` has no addend that the divisor divides.
struct Division {
  Index quotient;
  Index rest;
};

Division DivideAddends(const Index& index, int64_t divisor) {
  Index quotient = static_cast<int64_t>(FloorDivide(index.constant, divisor));
  for (const auto& [atom, factor] : index.addends) {
    if (factor % divisor == 0) quotient = quotient + Index::Of(atom) * (factor / divisor);
  }
  return {.quotient = quotient, .rest = index - quotient * divisor};
}

// The quotient, if it takes no new atom.
std::optional<Index> DivideByRanges(const Index& index, int64_t divisor) {
  const Division division = DivideAddends(index, divisor);
  const Range rest = RangeOf(division.rest);
  const Int128 carry = FloorDivide(rest.low, divisor);
  if (carry != FloorDivide(rest.high, divisor) || carry > kMaxIndex || carry < -kMaxIndex)
    return std::nullopt;
  return division.quotient + static_cast<int64_t>(carry);
}

Index PositivePart(const Index& index) {
  if (index.overflowed) return index;
  const Range range = RangeOf(index);
  if (range.low >= 0) return index;
  if (range.high <= 0) return 0;
  return Index::Of(TableOf(index).Intern(
      {.kind = Kind::kPositivePart, .index = index, .range = {0, range.high}}));
}

Range RangeOfType(ElementType type) {
  constexpr Int128 kLimit = kMaxValue;
  const Int128 count = Int128{1} << BitWidth(type);
  const Int128 low = IsSigned(type) ? -count / 2 : 0;
  return {std::max(low, -kLimit), std::min(low + count - 1, kLimit)};
}

bool Fits(const Index& index, ElementType type) {
  const Range range = RangeOf(index);
  const Range of_type = RangeOfType(type);
  return IsUnclamped(index) && range.low >= of_type.low && range.high <= of_type.high;
}

// The integer as a sum of the values of its parts, if it is linear in them. That is congruent to
// its value modulo 2^n, and so equal to it if it fits the type.
std::optional<Index> AsLinearIndex(Expr integer, bool allows_elements) {
  Index sum;
  for (const Monomial& monomial : AsPolynomial(integer)) {
    Index part = 1;
    if (!monomial.factors.empty()) {
      const auto& [base, exponent] = monomial.factors[0];
      if (monomial.factors.size() > 1 || exponent != 1) return std::nullopt;
      if (base->kind == Kind::kFromIndex) {
        part = base->index;
      } else if (allows_elements && base != integer) {
        part = IndexOf(base);
      } else {
        return std::nullopt;
      }
      if (!IsUnclamped(part)) return std::nullopt;
    }
    sum = sum + part * SignedCoefficient(monomial.coefficient, integer->type);
  }
  if (!Fits(sum, integer->type)) return std::nullopt;
  return sum;
}

Index ComputeIndexOf(Expr integer) {
  if (integer->kind == Kind::kConstant)
    return static_cast<int64_t>(
        std::clamp<Int128>(IntegerAt(*integer->value, 0), -kMaxValue, kMaxValue));
  if (const std::optional<Index> linear = AsLinearIndex(integer, /*allows_elements=*/true))
    return *linear;
  if (integer->Is(Opcode::kMaximum) || integer->Is(Opcode::kMinimum)) {
    const auto combine = integer->Is(Opcode::kMaximum) ? Max : Min;
    Index extreme = IndexOf(integer->operands[0]);
    for (size_t i = 1; i < integer->operands.size(); ++i)
      extreme = combine(extreme, IndexOf(integer->operands[i]));
    // Several unknowns lose their bounds in such a sum.
    if (IsUnclamped(extreme)) return extreme;
  }
  if (integer->Is(Opcode::kConvert) && IsInteger(integer->operands[0]->type)) {
    Index source = IndexOf(integer->operands[0]);
    if (Fits(source, integer->type)) return source;
  }
  return Index::Of(integer->table->Intern(
      {.kind = Kind::kValueOf, .operands = {integer}, .range = RangeOfType(integer->type)}));
}

}  // namespace

// A remainder is written `s - c * (s / c)`, whose addends alone do not show that it is in [0, c).
Range RangeOf(const Index& index) {
  constexpr Int128 kUnbounded = Int128{1} << 126;
  if (index.overflowed) return {-kUnbounded, kUnbounded};
  const Range range = RangeByAddends(index);
  for (auto addend = index.addends.rbegin(); addend != index.addends.rend(); ++addend) {
    const Formula& quotient = *addend->atom;
    if (quotient.kind != Kind::kQuotient || addend->factor % quotient.number != 0) continue;
    const int64_t times = -addend->factor / quotient.number;
    const Index remainder = quotient.index - Index::Of(&quotient) * quotient.number;
    const Range rest = RangeOf(index - remainder * times);
    const Int128 extent = Int128{times} * (quotient.number - 1);
    return {std::max(range.low, rest.low + std::min<Int128>(extent, 0)),
            std::min(range.high, rest.high + std::max<Int128>(extent, 0))};
  }
  return range;
}

Index Divide(const Index& index, int64_t divisor) {
  if (index.overflowed || divisor == 1) return index;
  if (const std::optional<Index> quotient = DivideByRanges(index, divisor)) return *quotient;
  const auto [whole, rest] = DivideAddends(index, divisor);
  if (rest.overflowed) return rest;

  // (4r + c) / 8 is r / 2, if c is below 4.
  for (const Index::Addend& addend : rest.addends) {
    const int64_t common = std::gcd(addend.factor, divisor);
    if (common == 1) continue;
    if (const std::optional<Index> partial = DivideByRanges(rest, common))
      return whole + Divide(*partial, divisor / common);
  }
  // (s / a + k) / b is (s + a * k) / (a * b).
  const auto& [inner, factor] = rest.addends[0];
  const bool is_nested = rest.addends.size() == 1 && inner->kind == Kind::kQuotient && factor == 1;
  if (is_nested && Int128{inner->number} * divisor <= kMaxIndex)
    return whole +
           Divide(inner->index + Index(rest.constant) * inner->number, inner->number * divisor);

  const Range range = RangeOf(rest);
  return whole + Index::Of(TableOf(rest).Intern({.kind = Kind::kQuotient,
                                                 .number = divisor,
                                                 .index = rest,
                                                 .range = {FloorDivide(range.low, divisor),
                                                           FloorDivide(range.high, divisor)}}));
}

// Both start from a constant if there is one, which gives the tightest range.
Index Max(const Index& a, const Index& b) {
  return a.is_constant() ? a + PositivePart(b - a) : b + PositivePart(a - b);
}

Index Min(const Index& a, const Index& b) {
  return a.is_constant() ? a - PositivePart(a - b) : b - PositivePart(b - a);
}

Expr IsNonNegative(FormulaTable& table, const Index& index) {
  const Range range = RangeOf(index);
  if (range.low >= 0 || range.high < 0) return Pred(table, range.low >= 0);
  // A quotient has the sign of its dividend.
  for (const Index::Addend& addend : index.addends) {
    if (std::abs(addend.factor) == 1) continue;
    if (const std::optional<Index> quotient = DivideByRanges(index, std::abs(addend.factor)))
      return IsNonNegative(table, *quotient);
  }
  return table.Intern({.kind = Kind::kNonNegative, .type = ElementType::kPred, .index = index});
}

Index IndexOf(Expr integer) {
  absl::flat_hash_map<Expr, Index>& known = integer->table->known_indices();
  if (const auto found = known.find(integer); found != known.end()) return found->second;
  Index index = ComputeIndexOf(integer);
  known.emplace(integer, index);
  return index;
}

bool IsUnclamped(const Index& index) {
  const Range range = RangeOf(index);
  return range.low > -kMaxValue && range.high < kMaxValue;
}

std::optional<Index> AsPlainIndex(Expr integer) {
  if (!IsInteger(integer->type)) return std::nullopt;
  return AsLinearIndex(integer, /*allows_elements=*/false);
}

Expr FromIndex(FormulaTable& table, ElementType type, const Index& index) {
  if (index.overflowed) table.GiveUp();
  if (!IsInteger(type) && !table.IsReal(type))
    return Convert(FromIndex(table, ElementType::kS64, index), type);
  // The widest type, in which no sum of indices rounds.
  if (table.IsReal(type)) type = ElementType::kF64;
  Expr sum = WholeNumber(table, type, index.constant);
  for (const auto& [atom, factor] : index.addends) {
    const Expr number =
        table.Intern({.kind = Kind::kFromIndex, .type = type, .index = Index::Of(atom)});
    sum = Add(type, sum, Multiply(type, WholeNumber(table, type, factor), number));
  }
  return sum;
}

}  // namespace hlov::formulas
