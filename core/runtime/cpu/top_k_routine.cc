// The best k of each row, by a heap that has the worst of them on top. Most elements do not beat
// that one, and so cost a single comparison. Floats are handled as their bits.
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// A smaller array is done before other threads have woken.
constexpr int64_t kElementsWorthThreads = 16384;

// The lesser of two is the better, so a tie goes to the lower index.
struct Candidate {
  bool operator<(const Candidate& other) const {
    return std::pair(key, index) < std::pair(other.key, other.index);
  }

  int32_t key;
  int32_t index;
};

// Flipping the magnitude of negative floats puts their bits in the order of signed integers.
int32_t TotalOrderKey(int32_t bits) {
  const int32_t all_ones_if_negative = bits >> 31;
  return bits ^ (all_ones_if_negative & std::numeric_limits<int32_t>::max());
}

void TopKOfRow(const TopKSpec& spec, const int32_t* row, int32_t* values, int32_t* indices,
               std::vector<Candidate>& heap) {
  const auto candidate_at = [&](int32_t index) {
    const int32_t key = TotalOrderKey(row[index]);
    return Candidate{.key = spec.largest ? ~key : key, .index = index};
  };
  heap.clear();
  for (int32_t index = 0; index < spec.k; ++index) heap.push_back(candidate_at(index));
  absl::c_make_heap(heap);
  for (auto index = static_cast<int32_t>(spec.k); index < spec.length; ++index) {
    const Candidate candidate = candidate_at(index);
    if (candidate.key >= heap.front().key) continue;
    absl::c_pop_heap(heap);
    heap.back() = candidate;
    absl::c_push_heap(heap);
  }
  absl::c_sort(heap);
  for (size_t i = 0; i < heap.size(); ++i) {
    values[i] = row[heap[i].index];
    indices[i] = heap[i].index;
  }
}

void TopKOfRows(const TopKSpec& spec, void* const* addresses, int64_t begin, int64_t end) {
  const auto* operand = static_cast<const int32_t*>(addresses[0]);
  auto* values = static_cast<int32_t*>(addresses[1]);
  auto* indices = static_cast<int32_t*>(addresses[2]);
  std::vector<Candidate> heap;
  for (int64_t row = begin; row < end; ++row) {
    TopKOfRow(spec, operand + row * spec.length, values + row * spec.k, indices + row * spec.k,
              heap);
  }
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const TopKSpec& spec) {
  if (spec.length > std::numeric_limits<int32_t>::max())
    return OverLimit("the places of a topk do not fit in s32");
  return [spec](void* const* addresses, const RunOptions& options) {
    const auto select = [&](int64_t begin, int64_t end) {
      TopKOfRows(spec, addresses, begin, end);
    };
    const int64_t elements = spec.rows * spec.length;
    if (elements < kElementsWorthThreads) {
      select(0, spec.rows);
    } else {
      options.threads().ParallelFor(spec.rows, select);
    }
    return absl::OkStatus();
  };
}

}  // namespace hlov
