// Vectors in the runtime's own C++. It is compiled for the oldest processors, so code that wants
// wider ones is inlined into one function for each instruction set.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// For every function that is to be compiled for the caller's instruction set.
#define HLOV_INLINE __attribute__((always_inline))

namespace hlov {

inline constexpr int kVectorBytes = 64;
template <typename T>
inline constexpr int kLanesOf = kVectorBytes / sizeof(T);

// It is passed only by reference, since by value its convention depends on the instruction set.
template <typename T>
using Vector [[gnu::vector_size(kVectorBytes)]] = T;

// `V` is a vector of `T`, or a single one.
template <typename V, typename T>
inline constexpr int64_t kWidthOf = std::is_same_v<V, T> ? 1 : kLanesOf<T>;

template <typename V, typename T>
inline HLOV_INLINE void LoadInto(V& value, const T* from) {
  std::memcpy(&value, from, sizeof value);
}
template <typename V, typename T>
inline HLOV_INLINE void StoreAt(T* to, const V& value) {
  std::memcpy(to, &value, sizeof value);
}

// Each round interleaves the first half of the rows with the second.
template <typename T, size_t... kLane>
inline HLOV_INLINE void Transpose(Vector<T> (&rows)[kLanesOf<T>], std::index_sequence<kLane...>) {
  constexpr int kLanes = kLanesOf<T>;
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vector<T> next[kLanes];
#pragma GCC unroll 8
    for (size_t row = 0; row < kLanes / 2; ++row) {
      const Vector<T>& upper = rows[row];
      const Vector<T>& lower = rows[row + kLanes / 2];
      next[2 * row] = __builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kLanes)...);
      next[2 * row + 1] =
          __builtin_shufflevector(upper, lower, ((kLanes + kLane) / 2 + kLane % 2 * kLanes)...);
    }
#pragma GCC unroll 16
    for (size_t row = 0; row < kLanes; ++row) rows[row] = next[row];
  }
}

#ifdef __x86_64__
template <typename Work>
[[gnu::target("avx512f")]] void RunWithAvx512(const Work& work) {
  work();
}
template <typename Work>
[[gnu::target("avx2")]] void RunWithAvx2(const Work& work) {
  work();
}
#endif

// `work` must be HLOV_INLINE.
template <typename Work>
void RunWithWidestVectors(const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return RunWithAvx512(work);
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2(work);
#endif
  work();
}

}  // namespace hlov
