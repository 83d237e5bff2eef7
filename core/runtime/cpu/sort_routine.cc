// A stable sort of each row. It sorts indices with the compiled comparator, and then gathers each
// array in that order.
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// A smaller array is done before other threads have woken.
constexpr int64_t kElementsWorthThreads = 2048;

void SortRows(const SortSpec& spec, void* const* addresses, int64_t begin, int64_t end) {
  const size_t array_count = spec.element_bytes.size();
  void* const* operands = addresses;
  void* const* results = addresses + array_count;
  const auto less = reinterpret_cast<SortComparator>(addresses[2 * array_count]);
  std::vector<int64_t> order(spec.length);
  // The result may be the operand's own buffer, so a row is gathered here first.
  std::vector<std::byte> sorted;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = row * spec.length;
    absl::c_iota(order, first);
    absl::c_stable_sort(order, [&](int64_t a, int64_t b) { return less(operands, a, b) != 0; });
    for (size_t array = 0; array < array_count; ++array) {
      const int64_t width = spec.element_bytes[array];
      const auto* operand = static_cast<const std::byte*>(operands[array]);
      sorted.resize(spec.length * width);
      for (int64_t i = 0; i < spec.length; ++i)
        std::memcpy(&sorted[i * width], operand + order[i] * width, width);
      absl::c_copy(sorted, static_cast<std::byte*>(results[array]) + first * width);
    }
  }
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const SortSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    const auto sort = [&](int64_t begin, int64_t end) { SortRows(spec, addresses, begin, end); };
    const int64_t elements = spec.rows * spec.length;
    if (elements == 0) return absl::OkStatus();
    if (elements < kElementsWorthThreads) {
      sort(0, spec.rows);
    } else {
      options.threads().ParallelFor(spec.rows, sort);
    }
    return absl::OkStatus();
  };
}

}  // namespace hlov
