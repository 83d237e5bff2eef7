#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace hlov {

// Hands out offsets in one block that grows as needed, taking the smallest gap that fits.
class Arena {
 public:
  int64_t Allocate(int64_t size);
  void Free(int64_t offset, int64_t size);
  // The most that was ever needed.
  int64_t size() const { return size_; }

 private:
  void AddGap(int64_t begin, int64_t end);
  void RemoveGap(int64_t begin);

  int64_t size_ = 0;
  std::map<int64_t, int64_t> gap_ends_;
  // As (size, begin).
  std::set<std::pair<int64_t, int64_t>> gaps_by_size_;
};

}  // namespace hlov
