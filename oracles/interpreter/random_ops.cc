#include "hlov/oracles/interpreter/random_ops.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov {
namespace {

uint32_t Low(uint64_t bits) { return static_cast<uint32_t>(bits); }
uint32_t High(uint64_t bits) { return static_cast<uint32_t>(bits >> 32); }
uint64_t Joined(uint32_t low, uint32_t high) { return (uint64_t{high} << 32) | low; }

// Threefry-2x32 with 20 rounds. The constants are those of the paper.
uint64_t Threefry(uint64_t key, uint64_t counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kParity = 0x1BD11BDA;
  constexpr uint32_t kRounds = 20;
  constexpr uint32_t kRoundsPerInjection = 4;
  const uint32_t keys[] = {Low(key), High(key), Low(key) ^ High(key) ^ kParity};
  uint32_t x = Low(counter) + keys[0];
  uint32_t y = High(counter) + keys[1];
  for (uint32_t round = 1; round <= kRounds; ++round) {
    x += y;
    y = std::rotl(y, kRotations[(round - 1) % std::size(kRotations)]) ^ x;
    if (round % kRoundsPerInjection == 0) {
      const uint32_t injection = round / kRoundsPerInjection;
      x += keys[injection % std::size(keys)];
      y += keys[(injection + 1) % std::size(keys)] + injection;
    }
  }
  return Joined(x, y);
}

// Philox-4x32 with 10 rounds. The constants are those of the paper.
std::array<uint32_t, 4> Philox(uint64_t key, unsigned __int128 counter) {
  constexpr uint64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeyIncrements[] = {0x9E3779B9, 0xBB67AE85};
  constexpr int kRounds = 10;
  auto x = std::bit_cast<std::array<uint32_t, 4>>(counter);
  auto k = std::bit_cast<std::array<uint32_t, 2>>(key);
  for (int round = 0; round < kRounds; ++round) {
    const uint64_t first = kMultipliers[0] * x[0];
    const uint64_t second = kMultipliers[1] * x[2];
    x = {High(second) ^ x[1] ^ k[0], Low(second), High(first) ^ x[3] ^ k[1], Low(first)};
    k = {k[0] + kKeyIncrements[0], k[1] + kKeyIncrements[1]};
  }
  return x;
}

// Elements of up to 32 bits take half of a Threefry block each. The two halves go to neighbours
// along the first dimension of even size, or else along the longest.
std::optional<int64_t> PairedDimension(const Shape& shape) {
  if (BitWidth(shape.type()) > 32 || shape.rank() == 0) return std::nullopt;
  const IntList& sizes = shape.dimensions();
  auto paired = absl::c_find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  if (paired == sizes.end()) paired = absl::c_max_element(sizes);
  return paired - sizes.begin();
}

// The state is (key, counter).
Leaves ThreefryBits(Literal state, const Shape& shape) {
  const uint64_t key = state.Bits(0);
  const uint64_t counter = state.Bits(1);
  const std::optional<int64_t> paired = PairedDimension(shape);
  IntList block_counts = shape.dimensions();
  if (paired) block_counts[*paired] = CeilDiv(block_counts[*paired], 2);

  Literal bits(shape);
  ForEachIndex(shape.dimensions(), [&](const IntList& index) {
    IntList block_index = index;
    if (paired) block_index[*paired] /= 2;
    const uint64_t block = Threefry(key, counter + RowMajorOffset(block_index, block_counts));
    const bool takes_high_half = paired && index[*paired] % 2 == 1;
    bits.SetBits(RowMajorOffset(index, shape.dimensions()), takes_high_half ? High(block) : block);
  });
  state.SetBits(1, counter + Product(block_counts));
  return {state, bits};
}

// The state is (key, low half of the counter, high half). A state of two words has its key for the
// high half.
Leaves PhiloxBits(Literal state, const Shape& shape) {
  const uint64_t key = state.Bits(0);
  const bool has_high_half = state.size() > 2;
  const unsigned __int128 high_half = has_high_half ? state.Bits(2) : key;
  unsigned __int128 counter = (high_half << 64) | state.Bits(1);

  const bool is_64_bit = BitWidth(shape.type()) == 64;
  const int64_t elements_per_block = is_64_bit ? 2 : 4;
  Literal bits(shape);
  for (int64_t i = 0; i < bits.size(); ++i) {
    const std::array<uint32_t, 4> block = Philox(key, counter + i / elements_per_block);
    const int64_t part = i % elements_per_block;
    bits.SetBits(i, is_64_bit ? Joined(block[2 * part], block[2 * part + 1]) : block[part]);
  }

  counter += CeilDiv(bits.size(), elements_per_block);
  state.SetBits(1, static_cast<uint64_t>(counter));
  if (has_high_half) state.SetBits(2, static_cast<uint64_t>(counter >> 64));
  return {state, bits};
}

}  // namespace

Leaves EvaluateRandomBits(const Instruction& op, const Literal& state) {
  const Shape& shape = op.shape.leaf(1);
  return UsesThreefry(op) ? ThreefryBits(state, shape) : PhiloxBits(state, shape);
}

Literal EvaluateRng(const Instruction& op, const Literal& state, const Literal& a,
                    const Literal& b) {
  Literal result(op.shape);
  const auto word = [&](int64_t i) { return Threefry(state.Bits(0), state.Bits(1) + i); };
  // In [0, 1), from the top 53 bits.
  const auto fraction = [&](int64_t i) { return static_cast<double>(word(i) >> 11) * 0x1p-53; };
  for (int64_t i = 0; i < result.size(); ++i) {
    if (!IsFloat(result.type())) {
      const uint64_t range = static_cast<uint64_t>(b.Int(0)) - a.Int(0);
      const uint64_t offset = range == 0 ? word(i) : word(i) % range;
      result.SetInt(i, static_cast<int64_t>(a.Int(0) + offset));
    } else if (op[attr::kDistribution] == Distribution::kNormal) {
      // The Box-Muller transform, with mean `a` and deviation `b`.
      const double radius = std::sqrt(std::log(1 - fraction(i)) * -2);
      const double angle = fraction(result.size() + i) * (2 * std::numbers::pi);
      const double normal = radius * std::cos(angle);
      result.SetReal(i, normal * b.Real(0) + a.Real(0));
    } else {
      result.SetReal(i, fraction(i) * (b.Real(0) - a.Real(0)) + a.Real(0));
      // Rounding must not reach the upper bound.
      const bool is_below_bound = result.Real(i) < b.Real(0);
      if (!is_below_bound) result.CopyElement(i, a, 0);
    }
  }
  return result;
}

Literal EvaluateStochasticConvert(const Instruction& op, const Literal& operand,
                                  const Literal& random) {
  Literal rounded(operand.shape().WithType(ElementType::kF64));
  for (int64_t i = 0; i < operand.size(); ++i) {
    const double magnitude = std::fabs(operand.Real(i));
    double whole = std::floor(magnitude);
    if (std::isfinite(magnitude)) {
      const double threshold = std::ldexp(magnitude - whole, BitWidth(random.type()));
      if (random.Bits(i) < static_cast<uint64_t>(threshold)) whole += 1;
    }
    rounded.SetReal(i, operand.Real(i) < 0 ? -whole : whole);
  }
  return Converted(rounded, op.shape.type());
}

}  // namespace hlov
