#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

void SortRows(const SortSpec& spec, void* const* addresses, int64_t begin, int64_t end) {
  const size_t arrays = spec.element_bytes.size();
  void* const* results = addresses + arrays;
  const auto less = reinterpret_cast<SortComparator>(results[arrays]);
  std::vector<int64_t> order(spec.length);
  std::vector<std::byte> sorted;
  for (int64_t first = begin * spec.length; first < end * spec.length; first += spec.length) {
    absl::c_iota(order, first);
    absl::c_stable_sort(order, [&](int64_t a, int64_t b) { return less(addresses, a, b) != 0; });
    for (size_t array = 0; array < arrays; ++array) {
      // The result may be the operand's own buffer.
      const int64_t width = spec.element_bytes[array];
      sorted.resize(spec.length * width);
      for (int64_t i = 0; i < spec.length; ++i) {
        std::memcpy(&sorted[i * width],
                    static_cast<std::byte*>(addresses[array]) + order[i] * width, width);
      }
      absl::c_copy(sorted, static_cast<std::byte*>(results[array]) + first * width);
    }
  }
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const SortSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    constexpr int64_t kElementsWorthThreads = 2048;
    const auto sort = [&](int64_t begin, int64_t end) { SortRows(spec, addresses, begin, end); };
    spec.rows* spec.length < kElementsWorthThreads ? sort(0, spec.rows)
                                                   : options.threads().ParallelFor(spec.rows, sort);
    return absl::OkStatus();
  };
}

}  // namespace hlov
