#include "hlov/core/memory/arena.h"

#include <iterator>

namespace hlov {

void Arena::AddGap(Gap gap) {
  if (gap.size == 0) return;
  gaps_by_begin_[gap.begin] = gap;
  gaps_by_size_.insert(gap);
}

void Arena::RemoveGap(Gap gap) {
  gaps_by_begin_.erase(gap.begin);
  gaps_by_size_.erase(gap);
}

int64_t Arena::Allocate(int64_t size) {
  const auto best_fit = gaps_by_size_.lower_bound(Gap{.size = size});
  if (best_fit != gaps_by_size_.end()) {
    const Gap gap = *best_fit;
    RemoveGap(gap);
    AddGap({.size = gap.size - size, .begin = gap.begin + size});
    return gap.begin;
  }

  // The block grows, by less if it ends in a gap.
  int64_t begin = size_;
  if (!gaps_by_begin_.empty()) {
    const Gap last = gaps_by_begin_.rbegin()->second;
    if (last.end() == size_) {
      RemoveGap(last);
      begin = last.begin;
    }
  }
  size_ = begin + size;
  return begin;
}

void Arena::Free(int64_t offset, int64_t size) {
  Gap freed{.size = size, .begin = offset};

  const auto next = gaps_by_begin_.find(freed.end());
  if (next != gaps_by_begin_.end()) {
    freed.size += next->second.size;
    RemoveGap(next->second);
  }

  const auto after_previous = gaps_by_begin_.lower_bound(offset);
  if (after_previous != gaps_by_begin_.begin()) {
    const Gap previous = std::prev(after_previous)->second;
    if (previous.end() == offset) {
      freed = {.size = previous.size + freed.size, .begin = previous.begin};
      RemoveGap(previous);
    }
  }
  AddGap(freed);
}

}  // namespace hlov
