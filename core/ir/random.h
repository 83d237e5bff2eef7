#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <utility>

namespace hlov {

// Seeded choices that come out the same everywhere, which the standard distributions do not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }
  int64_t Below(int64_t limit) { return static_cast<int64_t>(Bits() % static_cast<uint64_t>(limit)); }
  // Both ends are included.
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int64_t count) { return Below(count) == 0; }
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
  std::mt19937_64 engine_;
};

}  // namespace hlov
