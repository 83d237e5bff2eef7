#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// The better of two elements is the one with the lesser pair: its rank, and then its place.
using Candidate = std::pair<int32_t, int32_t>;

void TopKOfRow(const TopKSpec& spec, const int32_t* bits, int32_t* values, int32_t* places,
               std::vector<Candidate>& best) {
  const auto candidate = [&](int32_t place) {
    // Flipping the magnitude of negative floats puts their bits in the order of signed integers.
    const int32_t rank = bits[place] ^ (bits[place] >> 31 & std::numeric_limits<int32_t>::max());
    return Candidate(spec.largest ? ~rank : rank, place);
  };
  // A heap with the worst on top, which most elements do not beat.
  best.clear();
  for (int32_t place = 0; place < spec.k; ++place) best.push_back(candidate(place));
  absl::c_make_heap(best);
  for (auto place = static_cast<int32_t>(spec.k); place < spec.length; ++place) {
    if (candidate(place).first >= best[0].first) continue;
    absl::c_pop_heap(best);
    best.back() = candidate(place);
    absl::c_push_heap(best);
  }
  absl::c_sort(best);
  for (const auto& [rank, place] : best) {
    *values++ = bits[place];
    *places++ = place;
  }
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const TopKSpec& spec) {
  if (spec.length > std::numeric_limits<int32_t>::max())
    return OverLimit("the places of a topk do not fit in s32");
  return [spec](void* const* addresses, const RunOptions& options) {
    constexpr int64_t kElementsWorthThreads = 16384;
    const auto select = [&](int64_t begin, int64_t end) {
      const auto array = [&](int i) { return static_cast<int32_t*>(addresses[i]); };
      std::vector<Candidate> best;
      for (int64_t row = begin; row < end; ++row)
        TopKOfRow(spec, array(0) + row * spec.length, array(1) + row * spec.k,
                  array(2) + row * spec.k, best);
    };
    (spec.rows * spec.length < kElementsWorthThreads)
        ? select(0, spec.rows)
        : options.threads().ParallelFor(spec.rows, select);
    return absl::OkStatus();
  };
}

}  // namespace hlov
