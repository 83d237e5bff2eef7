#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

namespace hlov::gpu {

// Two accesses to a byte race if they are by different threads, one writes, not both are atomic,
// and no barrier of one block lies between them. Blocks must be shown one after another.
class RaceDetector {
 public:
  struct Access {
    int32_t block = -1;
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
  // Enough of the accesses of one kind to find a rival for any later access: the latest, and one by
  // another thread, which is from another block if there was any such.
  struct Witnesses {
    void Add(const Access& access);
    std::optional<Access> RivalOf(const Access& access) const;

    Access latest;
    Access other;
  };
  struct History {
    Witnesses reads, writes, atomics;
  };
  // Most accesses cover whole words, so a word has one history until a part of it is touched.
  using Word = std::vector<History>;
  static constexpr uintptr_t kWordBytes = 4;

  absl::flat_hash_map<uintptr_t, Word> words_;
};

}  // namespace hlov::gpu
