// Lists of dimensions and coordinates.
#pragma once

#include <absl/algorithm/container.h>
#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <algorithm>
#include <cstdint>

namespace hlov {

using IntList = absl::InlinedVector<int64_t, 6>;
using IntSpan = absl::Span<const int64_t>;

inline int64_t Product(IntSpan values) {
  int64_t product = 1;
  for (const int64_t value : values) product *= value;
  return product;
}

inline int64_t CeilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

// 0, 1, ..., count - 1.
inline IntList Sequence(int64_t count) {
  IntList sequence(count);
  absl::c_iota(sequence, 0);
  return sequence;
}

inline bool Contains(IntSpan values, int64_t value) { return absl::c_linear_search(values, value); }

inline int64_t PositionOf(IntSpan values, int64_t value) {
  return absl::c_find(values, value) - values.begin();
}

// values[positions[0]], values[positions[1]], ...
inline IntList Pick(IntSpan values, IntSpan positions) {
  IntList picked;
  for (const int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

inline IntList Concat(IntSpan first, IntSpan second) {
  IntList both(first.begin(), first.end());
  both.insert(both.end(), second.begin(), second.end());
  return both;
}

// The dimensions below `rank` that are not in `excluded`, ascending.
inline IntList OtherDimensions(int64_t rank, IntSpan excluded) {
  IntList others;
  for (int64_t dimension = 0; dimension < rank; ++dimension) {
    if (!Contains(excluded, dimension)) others.push_back(dimension);
  }
  return others;
}

inline bool IsPermutation(IntSpan values) {
  return absl::c_is_permutation(values, Sequence(std::ssize(values)));
}

inline IntList InversePermutation(IntSpan permutation) {
  IntList inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

inline int64_t RowMajorOffset(IntSpan index, IntSpan dimensions) {
  int64_t offset = 0;
  for (size_t i = 0; i < index.size(); ++i) offset = offset * dimensions[i] + index[i];
  return offset;
}

inline IntList RowMajorIndex(int64_t offset, IntSpan dimensions) {
  IntList index(dimensions.size());
  for (size_t i = dimensions.size(); i-- > 0; offset /= dimensions[i]) {
    index[i] = offset % dimensions[i];
  }
  return index;
}

// Calls visit(index) for every index of an array, in row-major order.
template <typename Visit>
void ForEachIndex(IntSpan dimensions, const Visit& visit) {
  IntList index(dimensions.size(), 0);
  for (int64_t left = Product(dimensions); left > 0; --left) {
    visit(static_cast<const IntList&>(index));
    for (size_t i = index.size(); i-- > 0 && ++index[i] == dimensions[i];) index[i] = 0;
  }
}

}  // namespace hlov
