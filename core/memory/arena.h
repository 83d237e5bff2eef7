#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace hlov {

// A best-fit allocator of offsets in one block, which grows when no gap fits. It holds no memory.
class Arena {
 public:
  // Takes the start of the smallest gap that fits, and of equal ones the lowest.
  int64_t Allocate(int64_t size);
  void Free(int64_t offset, int64_t size);
  // The most that was ever needed.
  int64_t size() const { return size_; }

 private:
  struct Gap {
    // In this order, so that gaps sort by size.
    int64_t size = 0;
    int64_t begin = 0;

    int64_t end() const { return begin + size; }
    auto operator<=>(const Gap&) const = default;
  };

  void AddGap(Gap gap);
  void RemoveGap(Gap gap);

  int64_t size_ = 0;
  // Both hold the same gaps. None is empty, and no two touch.
  std::map<int64_t, Gap> gaps_by_begin_;
  std::set<Gap> gaps_by_size_;
};

}  // namespace hlov
