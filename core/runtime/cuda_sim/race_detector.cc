#include "hlov/core/runtime/cuda_sim/race_detector.h"

namespace hlov::gpu {
namespace {

bool Unordered(const RaceDetector::Access& earlier, const RaceDetector::Access& later) {
  return earlier.block >= 0 && (earlier.block != later.block ||
                                (earlier.thread != later.thread && earlier.phase == later.phase));
}

}  // namespace

void RaceDetector::Witnesses::Add(const Access& access) {
  if (Unordered(latest, access) && (other.block < 0 || other.block == access.block)) other = latest;
  latest = access;
}

std::optional<RaceDetector::Access> RaceDetector::Witnesses::RivalOf(const Access& access) const {
  if (Unordered(latest, access)) return latest;
  return Unordered(other, access) ? std::optional(other) : std::nullopt;
}

std::optional<RaceDetector::Access> RaceDetector::Record(const std::byte* address, int bytes,
                                                         const Access& access) {
  const uintptr_t end = reinterpret_cast<uintptr_t>(address) + bytes;
  for (auto at = reinterpret_cast<uintptr_t>(address); at < end;) {
    Word& word = words_.try_emplace(at / kWordBytes, 1).first->second;
    if (at % kWordBytes != 0 || end - at < kWordBytes) word.resize(kWordBytes, History(word[0]));
    History& history = word[at % kWordBytes];
    std::optional<Access> rival = history.writes.RivalOf(access);
    if (!rival && access.writes) rival = history.reads.RivalOf(access);
    if (!rival && !access.atomic) rival = history.atomics.RivalOf(access);
    if (rival) return rival;
    (access.atomic ? history.atomics : access.writes ? history.writes : history.reads).Add(access);
    at += kWordBytes / word.size();
  }
  return std::nullopt;
}

bool RaceDetector::WasWritten(const std::byte* address) const {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const auto word = words_.find(at / kWordBytes);
  return word != words_.end() && word->second[at % word->second.size()].writes.latest.block >= 0;
}

}  // namespace hlov::gpu
