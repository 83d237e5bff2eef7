#include "hlov/oracles/memory/stamps.h"

namespace hlov {

Stamp StampedMemory::StampAt(const Intervals& intervals, int64_t offset) {
  const auto next = intervals.upper_bound(offset);
  return next == intervals.begin() ? kUnwritten : std::prev(next)->second;
}

Stamp StampedMemory::Store(Position position) {
  const auto stamp = static_cast<Stamp>(writers_.size());
  writers_.push_back(position);
  const ByteRange range = map_[position];
  if (range.empty()) return stamp;
  Intervals& intervals = blocks_[range.block];
  const Stamp following = StampAt(intervals, range.end);
  intervals.erase(intervals.lower_bound(range.begin), intervals.lower_bound(range.end));
  intervals[range.begin] = stamp;
  intervals[range.end] = following;
  return stamp;
}

std::optional<std::string> StampedMemory::FaultOfWriting(Position position) const {
  const ByteRange range = map_[position];
  if (range.empty() || !map_.blocks()[range.block].read_only) return std::nullopt;
  return absl::StrCat(position.ToString(), " is written over ",
                      *map_.blocks()[range.block].read_only, ", which is read-only");
}

std::optional<std::string> StampedMemory::FaultOfReading(absl::string_view reader,
                                                         Position position, Stamp wanted) const {
  const ByteRange range = map_[position];
  if (range.empty()) return std::nullopt;
  const Intervals& intervals = blocks_[range.block];
  Stamp found = StampAt(intervals, range.begin);
  const auto end = intervals.lower_bound(range.end);
  for (auto next = intervals.upper_bound(range.begin); next != end && found == wanted; ++next)
    found = next->second;
  if (found == wanted) return std::nullopt;
  return absl::StrCat(reader, " reads ", position.ToString(), " from ", range.ToString(),
                      " and needs ", writers_[wanted].ToString(), ", but finds ",
                      found == kUnwritten ? "nothing written" : writers_[found].ToString(),
                      writers_[found] == writers_[wanted] ? " of a later trip" : "");
}

}  // namespace hlov
