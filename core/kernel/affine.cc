#include "hlov/core/kernel/affine.h"

#include <absl/algorithm/container.h>

#include <numeric>
#include <optional>

namespace hlov::codegen {
namespace {

// Writes the sum as `factor * quotient + small`, if `small` can be shown to lie in [0, factor).
std::optional<Affine> DivideExactly(const Affine& sum, int64_t factor) {
  Affine quotient;
  Affine small = sum.constant;
  for (const auto& [atom, coefficient] : sum.terms) {
    if (coefficient % factor == 0) {
      quotient.terms.push_back({atom, coefficient / factor});
    } else {
      small = small + Affine(atom) * coefficient;
    }
  }
  const auto floor = [&](int64_t value) { return value / factor - (value % factor < 0 ? 1 : 0); };
  if (floor(small.min) != floor(small.max)) return std::nullopt;
  quotient.constant = floor(small.min);
  quotient.min = sum.min / factor;
  quotient.max = sum.max / factor;
  quotient.guarded = sum.guarded;
  return quotient;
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
  for (const Affine::Term& term : b.terms) {
    const auto place = absl::c_find_if(
        sum.terms, [&](const Affine::Term& each) { return each.atom->id >= term.atom->id; });
    if (place == sum.terms.end() || place->atom != term.atom) {
      sum.terms.insert(place, term);
    } else if ((place->factor += term.factor) == 0) {
      sum.terms.erase(place);
    }
  }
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

PartialQuotient DivideSymbolically(const Affine& sum, int64_t divisor) {
  if (sum.min / divisor == sum.max / divisor) return {sum.min / divisor, 1};
  PartialQuotient best{sum, divisor};
  const auto attempt = [&](int64_t factor) {
    if (divisor / factor >= best.rest_of_divisor) return;
    if (const std::optional<Affine> quotient = DivideExactly(sum, factor))
      best = {*quotient, divisor / factor};
  };
  attempt(divisor);
  for (const Affine::Term& term : sum.terms) attempt(std::gcd(divisor, term.factor));
  return best;
}

}  // namespace hlov::codegen
