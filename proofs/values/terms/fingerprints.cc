#include "hlov/proofs/values/terms/fingerprints.h"

#include <bit>
#include <cmath>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/single_element.h"

namespace hlov {
namespace {

// Each round samples one element. Two unrelated preds agree in all eight once in 256 times.
constexpr int kRounds = 8;
// For one element. This also bounds the recursion.
constexpr int kMaxEvaluations = 500;

// All NaNs give the same bits.
uint64_t BitsOf(const Literal& element) {
  if (!IsInexact(element.type())) return element.Bits(0);
  const auto bits = [](double part) {
    return std::isnan(part) ? 1 : std::bit_cast<uint64_t>(part);
  };
  return bits(element.Complex(0).real()) + std::rotl(bits(element.Complex(0).imag()), 32);
}

uint64_t Mix(uint64_t hash, uint64_t bits) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return std::rotl(hash * kGoldenRatio, 29) + bits;
}

// Terms of one shape are sampled at the same index.
IntList SampledIndex(const Shape& shape, int round) {
  const uint64_t random = SeededElement(ElementType::kF64, round, {}).Bits(0);
  return RowMajorIndex(static_cast<int64_t>(random % shape.element_count()), shape.dimensions());
}

}  // namespace

std::optional<Literal> Fingerprints::Sample(const Term& term, int round, IntSpan index) {
  const int64_t offset = RowMajorOffset(index, term.shape.dimensions());
  if (term.kind == Term::Kind::kConstant) return term.value.ScalarAt(offset);
  if (term.trip_count) return Literal::OfInt(ElementType::kS64, (round * round) % *term.trip_count);
  // A rewrite of a fold keeps what it is made from, but seldom where its elements are.
  if (term.kind == Term::Kind::kComposite)
    return SeededElement(term.shape.type(), term.support * kRounds + round, {});
  if (term.is_unknown() || too_costly_.contains(term.id)) {
    const uint64_t seed = static_cast<uint64_t>(term.id) * kRounds + round;
    return SeededElement(term.shape.type(), seed, index);
  }
  if (const auto known = samples_.find({term.id, round, offset}); known != samples_.end())
    return known->second;
  if (evaluations_left_ == 0) return std::nullopt;
  --evaluations_left_;

  std::optional<Literal> element;
  if (term.kind == Term::Kind::kByElement) {
    element = EvaluateAt(*term.op, index, [&](int operand, IntSpan at) {
      return Sample(*term.arguments[operand], round, at);
    });
  } else {
    const std::optional<Literal> selector = Sample(*term.arguments[0], round, {});
    if (!selector) return std::nullopt;
    element = Sample(*term.arguments[1 + BranchTaken(*term.op, *selector)], round, index);
  }
  if (element) samples_.try_emplace({term.id, round, offset}, *element);
  return element;
}

std::optional<uint64_t> Fingerprints::HashSamples(const Term& term) {
  uint64_t hash = 0;
  if (term.shape.element_count() == 0) return hash;
  for (int round = 0; round < kRounds; ++round) {
    evaluations_left_ = kMaxEvaluations;
    const std::optional<Literal> element = Sample(term, round, SampledIndex(term.shape, round));
    if (!element) return std::nullopt;
    hash = Mix(hash, BitsOf(*element));
  }
  return hash;
}

uint64_t Fingerprints::Of(const Term& term) {
  if (const auto known = fingerprints_.find(term.id); known != fingerprints_.end())
    return known->second;
  std::optional<uint64_t> hash = HashSamples(term);
  if (!hash) {
    too_costly_.insert(term.id);
    hash = HashSamples(term);
  }
  fingerprints_[term.id] = *hash;
  return *hash;
}

}  // namespace hlov
