#include "hlov/core/memory/arena.h"

namespace hlov {

void Arena::AddGap(int64_t begin, int64_t end) {
  if (begin == end) return;
  gap_ends_[begin] = end;
  gaps_by_size_.emplace(end - begin, begin);
}

void Arena::RemoveGap(int64_t begin) {
  gaps_by_size_.erase({gap_ends_[begin] - begin, begin});
  gap_ends_.erase(begin);
}

int64_t Arena::Allocate(int64_t size) {
  if (const auto fit = gaps_by_size_.lower_bound({size, 0}); fit != gaps_by_size_.end()) {
    const auto [gap_size, begin] = *fit;
    RemoveGap(begin);
    AddGap(begin + size, begin + gap_size);
    return begin;
  }
  int64_t begin = size_;
  if (!gap_ends_.empty() && gap_ends_.rbegin()->second == size_) {
    begin = gap_ends_.rbegin()->first;
    RemoveGap(begin);
  }
  size_ = begin + size;
  return begin;
}

void Arena::Free(int64_t offset, int64_t size) {
  int64_t end = offset + size;
  if (const auto next = gap_ends_.find(end); next != gap_ends_.end()) {
    const int64_t begin = std::exchange(end, next->second);
    RemoveGap(begin);
  }
  if (auto previous = gap_ends_.lower_bound(offset);
      previous != gap_ends_.begin() && (--previous)->second == offset) {
    offset = previous->first;
    RemoveGap(offset);
  }
  AddGap(offset, end);
}

}  // namespace hlov
