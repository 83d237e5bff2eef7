#include "hlov/oracles/interpreter/random_ops.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov {
namespace {

uint64_t Joined(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

// Threefry-2x32 with 20 rounds.
uint64_t Threefry(uint64_t key, uint64_t counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = static_cast<uint32_t>(key);
  const auto high = static_cast<uint32_t>(key >> 32);
  const uint32_t keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
  uint32_t x = static_cast<uint32_t>(counter) + keys[0];
  uint32_t y = static_cast<uint32_t>(counter >> 32) + keys[1];
  for (uint32_t round = 1; round <= 20; ++round) {
    x += y;
    y = std::rotl(y, kRotations[(round - 1) % 8]) ^ x;
    if (round % 4 != 0) continue;
    x += keys[round / 4 % 3];
    y += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return Joined(x, y);
}

// Philox-4x32 with 10 rounds.
std::array<uint32_t, 4> Philox(uint64_t key, unsigned __int128 counter) {
  auto x = std::bit_cast<std::array<uint32_t, 4>>(counter);
  auto k = std::bit_cast<std::array<uint32_t, 2>>(key);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
    x = {static_cast<uint32_t>(second >> 32) ^ x[1] ^ k[0], static_cast<uint32_t>(second),
         static_cast<uint32_t>(first >> 32) ^ x[3] ^ k[1], static_cast<uint32_t>(first)};
    k = {k[0] + 0x9E3779B9, k[1] + 0xBB67AE85};
  }
  return x;
}

Leaves ThreefryBits(Literal state, Literal bits) {
  // Up to 32 bits, a block fills two neighbours along the first even dimension, or else the
  // longest.
  IntList blocks = bits.shape().dimensions();
  const bool halves = BitWidth(bits.type()) <= 32 && !blocks.empty();
  auto paired = absl::c_find_if(blocks, [](int64_t size) { return size % 2 == 0; });
  if (paired == blocks.end()) paired = absl::c_max_element(blocks);
  if (halves) *paired = CeilDiv(*paired, 2);
  int64_t next = 0;
  ForEachIndex(bits.shape().dimensions(), [&](IntList index) {
    const int64_t half = halves ? index[paired - blocks.begin()] % 2 : 0;
    if (halves) index[paired - blocks.begin()] /= 2;
    bits.SetBits(next++, Threefry(state.Bits(0), state.Bits(1) + RowMajorOffset(index, blocks)) >>
                             32 * half);
  });
  state.SetBits(1, state.Bits(1) + Product(blocks));
  return {state, bits};
}

Leaves PhiloxBits(Literal state, Literal bits) {
  // A state of two words has its key for the high half of the counter.
  unsigned __int128 counter =
      static_cast<unsigned __int128>(state.Bits(2 % state.size())) << 64 | state.Bits(1);
  const int64_t per_block = BitWidth(bits.type()) == 64 ? 2 : 4;
  for (int64_t i = 0; i < bits.size(); ++i) {
    const std::array<uint32_t, 4> words = Philox(state.Bits(0), counter + i / per_block);
    bits.SetBits(i, per_block == 4 ? words[i % 4] : Joined(words[i % 2 * 2], words[i % 2 * 2 + 1]));
  }
  counter += CeilDiv(bits.size(), per_block);
  for (int64_t word = 1; word < state.size(); ++word, counter >>= 64)
    state.SetBits(word, static_cast<uint64_t>(counter));
  return {state, bits};
}

}  // namespace

Leaves EvaluateRandomBits(const Instruction& op, const Literal& state) {
  return (UsesThreefry(op) ? ThreefryBits : PhiloxBits)(state, Literal(op.shape.leaf(1)));
}

Literal EvaluateRng(const Instruction& op, const Literal& state, const Literal& a,
                    const Literal& b) {
  Literal result(op.shape);
  const auto word = [&](int64_t i) { return Threefry(state.Bits(0), state.Bits(1) + i); };
  const auto fraction = [&](int64_t i) { return static_cast<double>(word(i) >> 11) * 0x1p-53; };
  for (int64_t i = 0; i < result.size(); ++i) {
    if (!IsFloat(result.type())) {
      const uint64_t range = static_cast<uint64_t>(b.Int(0)) - a.Int(0);
      result.SetInt(i, static_cast<int64_t>(a.Int(0) + (range == 0 ? word(i) : word(i) % range)));
    } else if (op[attr::kDistribution] == Distribution::kNormal) {
      const double normal = std::sqrt(std::log(1 - fraction(i)) * -2) *
                            std::cos(fraction(result.size() + i) * (2 * std::numbers::pi));
      result.SetReal(i, normal * b.Real(0) + a.Real(0));
    } else {
      result.SetReal(i, fraction(i) * (b.Real(0) - a.Real(0)) + a.Real(0));
      // Rounding must not reach the upper bound.
      if (!(result.Real(i) < b.Real(0))) result.CopyElement(i, a, 0);
    }
  }
  return result;
}

Literal EvaluateStochasticConvert(const Instruction& op, const Literal& operand,
                                  const Literal& random) {
  Literal rounded(operand.shape().WithType(ElementType::kF64));
  for (int64_t i = 0; i < operand.size(); ++i) {
    const double size = std::fabs(operand.Real(i));
    const double threshold =
        std::isfinite(size) ? std::ldexp(size - std::floor(size), BitWidth(random.type())) : 0;
    const double whole =
        std::floor(size) + (random.Bits(i) < static_cast<uint64_t>(threshold) ? 1 : 0);
    rounded.SetReal(i, operand.Real(i) < 0 ? -whole : whole);
  }
  return Converted(rounded, op.shape.type());
}

}  // namespace hlov
