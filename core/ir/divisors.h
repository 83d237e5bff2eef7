// For cutting an extent into equal parts.
#pragma once

#include "hlov/core/ir/index.h"

namespace hlov {

inline IntList AscendingDivisors(int64_t value) {
  IntList divisors;
  for (int64_t divisor = 1; divisor * divisor <= value; ++divisor) {
    if (value % divisor != 0) continue;
    divisors.push_back(divisor);
    if (divisor * divisor != value) divisors.push_back(value / divisor);
  }
  absl::c_sort(divisors);
  return divisors;
}

// `at_most` is positive. It gives zero for zero.
inline int64_t LargestDivisor(int64_t value, int64_t at_most) {
  if (value <= at_most) return value;
  const IntList divisors = AscendingDivisors(value);
  return *std::prev(absl::c_upper_bound(divisors, at_most));
}

}  // namespace hlov
