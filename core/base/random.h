#pragma once

#include <absl/types/span.h>

#include <bit>
#include <cstdint>
#include <iterator>
#include <optional>
#include <random>
#include <utility>

namespace hlov {

// A hash that makes a counter look random: the finalizer of SplitMix64.
inline uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// Seeded choices that come out the same everywhere, which the standard distributions do not
// promise.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}
  // Reads each choice from as few bytes as it needs, so that a fuzzer can steer one at a time. The
  // bytes must outlive this object. Past their end come zeros, which pick the first or least
  // option.
  explicit Random(absl::Span<const uint8_t> tape) : tape_(tape) {}

  // How many choices have been made from the seed.
  int64_t draws() const { return draws_; }
  // Has that one come out otherwise. All others keep their bits.
  void Perturb(int64_t draw, uint64_t noise) {
    perturbed_draw_ = draw;
    noise_ = noise;
  }

  uint64_t Bits() { return Draw(64); }
  int64_t Below(int64_t limit) {
    const auto options = static_cast<uint64_t>(limit);
    return static_cast<int64_t>(Draw(std::bit_width(options - 1)) % options);
  }
  // Both ends are included.
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int64_t count) { return Below(count) == count - 1; }
  // From [0, 1).
  double Fraction() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }

  template <typename Items>
  auto Choose(const Items& items) {
    return items[Below(std::ssize(items))];
  }
  template <typename T>
  T Choose(std::initializer_list<T> items) {
    return items.begin()[Below(std::ssize(items))];
  }
  template <typename Items>
  void Shuffle(Items& items) {
    for (int64_t i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
  }

 private:
  uint64_t Draw(uint64_t bits) {
    if (!tape_) {
      const uint64_t noise = draws_ == perturbed_draw_ ? noise_ : 0;
      ++draws_;
      return engine_() ^ noise;
    }
    uint64_t value = 0;
    for (uint64_t shift = 0; shift < bits && !tape_->empty(); shift += 8, tape_->remove_prefix(1)) {
      value |= uint64_t{tape_->front()} << shift;
    }
    return value;
  }

  std::mt19937_64 engine_;
  std::optional<absl::Span<const uint8_t>> tape_;
  int64_t draws_ = 0;
  int64_t perturbed_draw_ = 0;
  uint64_t noise_ = 0;
};

}  // namespace hlov
