// Remembers which value last wrote each byte, as intervals, so that the size of a buffer is free.
#pragma once

#include <map>

#include "hlov/oracles/memory/sharing.h"

namespace hlov {

// Names one write of one leaf. Each trip through a loop makes new ones.
using Stamp = uint32_t;

class StampedMemory {
 public:
  explicit StampedMemory(const MemoryMap& map) : map_(map), blocks_(map.blocks().size()) {}

  Stamp Store(Position position);

  // Each describes what is wrong, if anything is.
  std::optional<std::string> FaultOfWriting(Position position) const;
  std::optional<std::string> FaultOfReading(absl::string_view reader, Position position,
                                            Stamp wanted) const;

 private:
  // The stamp of the bytes from each offset up to the next. Before the first, nothing is written.
  using Intervals = std::map<int64_t, Stamp>;
  static constexpr Stamp kUnwritten = 0;
  static Stamp StampAt(const Intervals& intervals, int64_t offset);

  const MemoryMap& map_;
  std::vector<Intervals> blocks_;
  // By stamp.
  std::vector<Position> writers_ = {Position{}};
};

}  // namespace hlov
