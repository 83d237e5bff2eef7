#include "hlov/core/kernel/affine.h"

#include <absl/algorithm/container.h>

#include <numeric>
#include <optional>

namespace hlov::codegen {
namespace {

int64_t FloorDiv(int64_t value, int64_t divisor) {
  const int64_t truncated = value / divisor;
  return value % divisor < 0 ? truncated - 1 : truncated;
}

// `floor(sum / divisor)` as a sum, if the terms that `divisor` does not divide have the same
// quotient over their whole range.
std::optional<Affine> QuotientAsSum(const Affine& sum, int64_t divisor) {
  auto [quotient, rest] = SplitOffMultiples(sum, divisor);
  if (FloorDiv(rest.min, divisor) != FloorDiv(rest.max, divisor)) return std::nullopt;
  quotient.constant = FloorDiv(rest.min, divisor);
  quotient.min = sum.min / divisor;
  quotient.max = sum.max / divisor;
  quotient.guarded = sum.guarded;
  return quotient;
}

// Keeps the terms ordered by atom, with none of factor zero. Leaves the bounds alone.
void AddTerm(Affine& sum, const Affine::Term& term) {
  const auto place = absl::c_find_if(
      sum.terms, [&](const Affine::Term& each) { return each.atom->id >= term.atom->id; });
  if (place == sum.terms.end() || place->atom != term.atom) {
    sum.terms.insert(place, term);
    return;
  }
  place->factor += term.factor;
  if (place->factor == 0) sum.terms.erase(place);
}

}  // namespace

bool Affine::per_lane() const {
  return absl::c_any_of(terms, [](const Term& term) { return term.atom->per_lane; });
}

int Affine::depth() const {
  int depth = 0;
  for (const Term& term : terms) depth = std::max(depth, term.atom->depth);
  return depth;
}

Affine Affine::Within(int64_t low, int64_t high) const {
  Affine narrowed = *this;
  narrowed.min = std::clamp(min, low, high);
  narrowed.max = std::clamp(max, low, high);
  return narrowed.min == narrowed.max ? Affine(narrowed.min) : narrowed;
}

Affine operator+(const Affine& a, const Affine& b) {
  Affine sum = a;
  for (const Affine::Term& term : b.terms) AddTerm(sum, term);
  sum.constant += b.constant;
  sum.min += b.min;
  sum.max += b.max;
  sum.guarded |= b.guarded;
  return sum;
}

Affine operator*(const Affine& a, int64_t factor) {
  if (factor == 0) return 0;
  Affine product = a;
  for (Affine::Term& term : product.terms) term.factor *= factor;
  product.constant *= factor;
  product.min = std::min(a.min * factor, a.max * factor);
  product.max = std::max(a.min * factor, a.max * factor);
  return product;
}

SplitSum SplitOffMultiples(const Affine& sum, int64_t divisor) {
  SplitSum split{.rest = sum.constant};
  for (const Affine::Term& term : sum.terms) {
    if (term.factor % divisor == 0) {
      split.whole = split.whole + Affine(term.atom) * (term.factor / divisor);
    } else {
      split.rest = split.rest + Affine(term.atom) * term.factor;
    }
  }
  return split;
}

PartialQuotient DivideSymbolically(const Affine& sum, int64_t divisor) {
  const bool is_constant = sum.min / divisor == sum.max / divisor;
  if (is_constant) return {.quotient = sum.min / divisor, .rest_of_divisor = 1};

  // Dividing by a factor of the divisor can only help if that factor also divides a term.
  PartialQuotient best{.quotient = sum, .rest_of_divisor = divisor};
  const auto try_factor = [&](int64_t factor) {
    const int64_t rest = divisor / factor;
    if (rest >= best.rest_of_divisor) return;
    const std::optional<Affine> quotient = QuotientAsSum(sum, factor);
    if (quotient) best = {.quotient = *quotient, .rest_of_divisor = rest};
  };
  try_factor(divisor);
  for (const Affine::Term& term : sum.terms) try_factor(std::gcd(divisor, term.factor));
  return best;
}

}  // namespace hlov::codegen
