// Remembers which value last wrote each byte. It keeps intervals, so a large buffer costs no more
// than a small one.
#pragma once

#include <map>

#include "hlov/oracles/memory/memory_map.h"

namespace hlov {

// Names one write of one leaf. Each trip through a loop makes new ones.
using Stamp = uint32_t;

class StampedMemory {
 public:
  explicit StampedMemory(const MemoryMap& map) : map_(map), blocks_(map.blocks().size()) {}

  // Puts a new stamp on the position's bytes.
  Stamp Store(Position position);

  // A pair holds its operands, and all that has been stored since `first`, up to its done.
  Stamp next_stamp() const { return static_cast<Stamp>(writers_.size()); }
  void Hold(const Instruction& start, Stamp first);
  void Release(const Instruction& done);

  // It is a fault to write a read-only block, or bytes that a pair holds.
  std::optional<std::string> FindWriteFault(Position position) const;
  // It is a fault if any of the position's bytes has another stamp, even if their values are right.
  std::optional<std::string> FindReadFault(absl::string_view reader, Position position,
                                           Stamp wanted) const;

 private:
  // The stamp of the bytes from each offset up to the next. Before the first, nothing is written.
  using Intervals = std::map<int64_t, Stamp>;
  static constexpr Stamp kUnwritten = 0;
  static Stamp StampAt(const Intervals& intervals, int64_t offset);
  std::optional<Stamp> FindOtherStamp(const ByteRange& range, Stamp wanted) const;

  const MemoryMap& map_;
  std::vector<Intervals> blocks_;
  // By stamp. The first stands for kUnwritten.
  std::vector<Position> writers_ = {Position{}};
  // With the start that holds each.
  std::vector<std::pair<Position, const Instruction*>> held_;
};

}  // namespace hlov
