// Finds data races among the accesses of one kernel. Two accesses to a byte race if they are by
// different threads, one writes, not both are atomic, and no barrier of one block lies between
// them.
//
// Blocks must be shown one after another. It is then enough to keep, for each byte and each kind of
// access, the latest and one earlier access that is concurrent with a later one.
//
// For example, in one block with no barrier, thread 0 reads a byte, and thread 1 reads it and then
// writes it. The latest read is thread 1's own, which is no race. But thread 0's read was kept as
// the earlier one, and the write races with that.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

namespace hlov::gpu {

class RaceDetector {
 public:
  struct Access {
    int32_t block = 0;
    int32_t thread = 0;
    // How many barriers the block has passed.
    int32_t phase = 0;
    bool writes = false;
    bool atomic = false;
  };

  // Gives an earlier access that this one races with.
  std::optional<Access> Record(const std::byte* address, int bytes, const Access& access);
  bool WasWritten(const std::byte* address) const;
  void Clear() { words_.clear(); }

 private:
  // Enough of the accesses of one kind to find one that is concurrent with any later access.
  struct AccessLog {
    void Add(const Access& access);
    std::optional<Access> FindConcurrentWith(const Access& access) const;

    std::optional<Access> latest;
    // It is from another block if there was any such, since no barrier can order that one.
    std::optional<Access> earlier;
  };
  struct History {
    void Add(const Access& access);
    std::optional<Access> FindRaceWith(const Access& access) const;

    AccessLog reads, writes, atomics;
  };
  // Most accesses cover whole words, so a word has one history until a part of it is touched, and
  // then one for each byte.
  using Word = std::vector<History>;
  static constexpr uintptr_t kWordBytes = 4;

  // By address / kWordBytes.
  absl::flat_hash_map<uintptr_t, Word> words_;
};

}  // namespace hlov::gpu
