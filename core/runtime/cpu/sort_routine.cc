// A stable sort of each row. It finds the order of the row's offsets, by a compiled comparator or
// key, and then gathers each array in that order.
#include <bit>
#include <cstring>
#include <utility>

#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// A smaller array is done before other threads have woken.
constexpr int64_t kElementsWorthThreads = 2048;

// Fills `order` with the offsets of the row that starts at `first`.
using FindOrder = std::function<void(int64_t first, std::vector<int64_t>& order)>;

// A fixed width makes each copy one move.
template <int kWidth>
void Gather(const std::byte* operand, const std::vector<int64_t>& order, std::byte* sorted) {
  for (size_t i = 0; i < order.size(); ++i)
    std::memcpy(sorted + i * kWidth, operand + order[i] * kWidth, kWidth);
}

void Gather(int64_t width, const std::byte* operand, const std::vector<int64_t>& order,
            std::byte* sorted) {
  constexpr std::array kByLogOfWidth = {Gather<1>, Gather<2>, Gather<4>, Gather<8>, Gather<16>};
  kByLogOfWidth[std::countr_zero<uint64_t>(width)](operand, order, sorted);
}

void SortRows(const SortSpec& spec, void* const* addresses, const FindOrder& find_order,
              int64_t begin, int64_t end) {
  const size_t array_count = spec.element_bytes.size();
  void* const* results = addresses + array_count;
  std::vector<int64_t> order(spec.length);
  // The result may be the operand's own buffer, so a row is gathered here first.
  std::vector<std::byte> sorted;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = row * spec.length;
    find_order(first, order);
    for (size_t array = 0; array < array_count; ++array) {
      const int64_t width = spec.element_bytes[array];
      sorted.resize(spec.length * width);
      Gather(width, static_cast<const std::byte*>(addresses[array]), order, sorted.data());
      absl::c_copy(sorted, static_cast<std::byte*>(results[array]) + first * width);
    }
  }
}

// Each thread makes a FindOrder of its own.
Routine SortRoutine(const SortSpec& spec,
                    const std::function<FindOrder(void* const* addresses, void* function)>& make) {
  return [spec, make](void* const* addresses, const RunOptions& options) {
    void* function = addresses[2 * spec.element_bytes.size()];
    const auto sort = [&](int64_t begin, int64_t end) {
      SortRows(spec, addresses, make(addresses, function), begin, end);
    };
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

// Sorts by one byte of the keys after another, from the lowest. `Word` holds a key and a place.
template <typename Word>
class RadixSorter {
 public:
  RadixSorter(void* const* arrays, SortKey key, int key_bytes)
      : arrays_(arrays), key_(key), key_bytes_(key_bytes) {}

  void operator()(int64_t first, std::vector<int64_t>& order) {
    // In a shorter row, clearing the counts would take longer than comparing.
    constexpr size_t kMinLength = 48;
    items_.resize(order.size());
    for (size_t i = 0; i < order.size(); ++i)
      items_[i] = {static_cast<Word>(key_(arrays_, first + i)), static_cast<Word>(i)};
    if (order.size() < kMinLength) {
      absl::c_sort(items_);
    } else {
      for (int byte = 0; byte < key_bytes_; ++byte) SortByByte(byte);
    }
    for (size_t i = 0; i < order.size(); ++i) order[i] = first + items_[i].second;
  }

 private:
  using Item = std::pair<Word, Word>;

  void SortByByte(int byte) {
    const auto digit = [byte](const Item& item) {
      return static_cast<uint8_t>(item.first >> 8 * byte);
    };
    std::array<Word, 256> starts = {};
    for (const Item& item : items_) ++starts[digit(item)];
    const bool all_are_equal = starts[digit(items_[0])] == items_.size();
    if (all_are_equal) return;
    Word earlier = 0;
    for (Word& start : starts) earlier += std::exchange(start, earlier);
    spare_.resize(items_.size());
    for (const Item& item : items_) {
      Word& place = starts[digit(item)];
      spare_[place] = item;
      ++place;
    }
    items_.swap(spare_);
  }

  void* const* arrays_;
  SortKey key_;
  int key_bytes_;
  std::vector<Item> items_;
  std::vector<Item> spare_;
};

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const SortSpec& spec) {
  return SortRoutine(spec, [](void* const* arrays, void* function) -> FindOrder {
    const auto less = reinterpret_cast<SortComparator>(function);
    return [arrays, less](int64_t first, std::vector<int64_t>& order) {
      absl::c_iota(order, first);
      absl::c_stable_sort(order, [&](int64_t a, int64_t b) { return less(arrays, a, b) != 0; });
    };
  });
}

absl::StatusOr<Routine> MakeRoutine(const KeySortSpec& spec) {
  return SortRoutine(spec.sort, [spec](void* const* arrays, void* function) -> FindOrder {
    const auto key = reinterpret_cast<SortKey>(function);
    const bool is_narrow = spec.key_bytes <= 4 && std::in_range<uint32_t>(spec.sort.length);
    if (is_narrow) return RadixSorter<uint32_t>(arrays, key, spec.key_bytes);
    return RadixSorter<uint64_t>(arrays, key, spec.key_bytes);
  });
}

}  // namespace hlov
