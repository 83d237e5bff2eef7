#include "hlov/proofs/values/terms/fingerprints.h"

#include <bit>
#include <cmath>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/single_element.h"

namespace hlov {
namespace {

constexpr int kRounds = 8;
// For one element. This also bounds the recursion.
constexpr int kMaxEvaluations = 500;

uint64_t BitsOf(const Literal& element) {
  if (!IsInexact(element.type())) return element.Bits(0);
  const auto bits = [](double part) {
    return std::isnan(part) ? 1 : std::bit_cast<uint64_t>(part);
  };
  return bits(element.Complex(0).real()) + std::rotl(bits(element.Complex(0).imag()), 32);
}

}  // namespace

std::optional<Literal> Fingerprints::Sample(const Term& term, int round, IntSpan index) {
  const int64_t offset = RowMajorOffset(index, term.shape.dimensions());
  if (term.kind == Term::Kind::kConstant) return term.value.ScalarAt(offset);
  if (term.kind == Term::Kind::kVariable || term.kind == Term::Kind::kOpaque ||
      given_up_.contains(term.id)) {
    return SeededElement(term.shape.type(), uint64_t{1} * term.id * kRounds + round, index);
  }
  if (const auto known = samples_.find({term.id, round, offset}); known != samples_.end())
    return known->second;
  if (--budget_ < 0) return std::nullopt;
  std::optional<Literal> element;
  if (term.kind == Term::Kind::kElementByElement) {
    element = EvaluateAt(*term.op, index, [&](int operand, IntSpan at) {
      return Sample(*term.arguments[operand], round, at);
    });
  } else if (const std::optional<Literal> selector = Sample(*term.arguments[0], round, {})) {
    element = Sample(*term.arguments[1 + BranchTaken(*term.op, *selector)], round, index);
  }
  if (element) samples_.try_emplace({term.id, round, offset}, *element);
  return element;
}

uint64_t Fingerprints::Of(const Term& term) {
  if (const auto known = fingerprints_.find(term.id); known != fingerprints_.end())
    return known->second;
  uint64_t hash = 0;
  for (int round = 0; round < kRounds && term.shape.element_count() > 0; ++round) {
    const uint64_t place =
        SeededElement(ElementType::kF64, round, {}).Bits(0) % term.shape.element_count();
    budget_ = kMaxEvaluations;
    const std::optional<Literal> element =
        Sample(term, round, RowMajorIndex(static_cast<int64_t>(place), term.shape.dimensions()));
    if (!element) {
      given_up_.insert(term.id);
      return Of(term);
    }
    hash = std::rotl(hash * 0x9e3779b97f4a7c15, 29) + BitsOf(*element);
  }
  return fingerprints_[term.id] = hash;
}

}  // namespace hlov
