#include "hlov/core/runtime/cuda_sim/race_detector.h"

namespace hlov::gpu {
namespace {

using Access = RaceDetector::Access;

bool AreConcurrent(const Access& a, const Access& b) {
  if (a.block != b.block) return true;
  return a.thread != b.thread && a.phase == b.phase;
}

}  // namespace

void RaceDetector::AccessLog::Add(const Access& access) {
  const bool keeps_another_block = earlier && earlier->block != access.block;
  if (latest && AreConcurrent(*latest, access) && !keeps_another_block) earlier = latest;
  latest = access;
}

std::optional<Access> RaceDetector::AccessLog::FindConcurrentWith(const Access& access) const {
  if (latest && AreConcurrent(*latest, access)) return latest;
  if (earlier && AreConcurrent(*earlier, access)) return earlier;
  return std::nullopt;
}

void RaceDetector::History::Add(const Access& access) {
  if (access.atomic) {
    atomics.Add(access);
  } else if (access.writes) {
    writes.Add(access);
  } else {
    reads.Add(access);
  }
}

std::optional<Access> RaceDetector::History::FindRaceWith(const Access& access) const {
  std::optional<Access> rival = writes.FindConcurrentWith(access);
  if (!rival && access.writes) rival = reads.FindConcurrentWith(access);
  if (!rival && !access.atomic) rival = atomics.FindConcurrentWith(access);
  return rival;
}

std::optional<Access> RaceDetector::Record(const std::byte* address, int bytes,
                                           const Access& access) {
  auto at = reinterpret_cast<uintptr_t>(address);
  const uintptr_t end = at + bytes;
  while (at < end) {
    Word& word = words_[at / kWordBytes];
    if (word.empty()) word.resize(1);
    const bool covers_word = at % kWordBytes == 0 && end - at >= kWordBytes;
    if (!covers_word) word.resize(kWordBytes, History(word[0]));
    History& history = word[at % kWordBytes];
    if (const std::optional<Access> rival = history.FindRaceWith(access)) return rival;
    history.Add(access);
    const bool is_split = word.size() > 1;
    at += is_split ? 1 : kWordBytes;
  }
  return std::nullopt;
}

bool RaceDetector::WasWritten(const std::byte* address) const {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const auto found = words_.find(at / kWordBytes);
  if (found == words_.end()) return false;
  const Word& word = found->second;
  return word[at % word.size()].writes.latest.has_value();
}

}  // namespace hlov::gpu
