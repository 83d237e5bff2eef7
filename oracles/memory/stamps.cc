#include "hlov/oracles/memory/stamps.h"

#include "hlov/core/ir/async.h"

namespace hlov {

Stamp StampedMemory::StampAt(const Intervals& intervals, int64_t offset) {
  const auto next = intervals.upper_bound(offset);
  return next == intervals.begin() ? kUnwritten : std::prev(next)->second;
}

Stamp StampedMemory::Store(Position position) {
  const Stamp stamp = next_stamp();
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

void StampedMemory::Hold(const Instruction& start, Stamp first) {
  absl::flat_hash_set<Position> seen;
  const auto hold = [&](Position position) {
    if (seen.insert(position).second) held_.emplace_back(position, &start);
  };
  for (Instruction* operand : start.operands) {
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) hold({operand, leaf});
  }
  for (Stamp stamp = first; stamp < next_stamp(); ++stamp) hold(writers_[stamp]);
}

void StampedMemory::Release(const Instruction& done) {
  const Instruction* start = StartOf(done);
  std::erase_if(held_, [&](const auto& each) { return each.second == start; });
}

std::optional<std::string> StampedMemory::FindWriteFault(Position position) const {
  const ByteRange range = map_[position];
  if (range.empty()) return std::nullopt;
  for (const auto& [held, start] : held_) {
    if (!range.Overlaps(map_[held])) continue;
    return absl::StrCat(position.ToString(), " is written over ", held.ToString(), " in ",
                        map_[held].ToString(), ", while ", start->name, " is not done with it");
  }
  const std::optional<std::string>& read_only = map_.blocks()[range.block].read_only;
  if (!read_only) return std::nullopt;
  return absl::StrCat(position.ToString(), " is written over ", *read_only, ", which is read-only");
}

std::optional<Stamp> StampedMemory::FindOtherStamp(const ByteRange& range, Stamp wanted) const {
  const Intervals& intervals = blocks_[range.block];
  const Stamp first = StampAt(intervals, range.begin);
  if (first != wanted) return first;
  const auto end = intervals.lower_bound(range.end);
  for (auto next = intervals.upper_bound(range.begin); next != end; ++next) {
    if (next->second != wanted) return next->second;
  }
  return std::nullopt;
}

std::optional<std::string> StampedMemory::FindReadFault(absl::string_view reader, Position position,
                                                        Stamp wanted) const {
  const ByteRange range = map_[position];
  if (range.empty()) return std::nullopt;
  const std::optional<Stamp> found = FindOtherStamp(range, wanted);
  if (!found) return std::nullopt;
  const Position& needed = writers_[wanted];
  std::string contents = *found == kUnwritten ? "nothing written" : writers_[*found].ToString();
  if (writers_[*found] == needed) absl::StrAppend(&contents, " of a later trip");
  return absl::StrCat(reader, " reads ", position.ToString(), " from ", range.ToString(),
                      " and needs ", needed.ToString(), ", but finds ", contents);
}

}  // namespace hlov
