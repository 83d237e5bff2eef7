#include "hlov/fuzz/trial/verdict_counts.h"

#include <absl/strings/str_split.h>

namespace hlov {
namespace {

std::string StoredKey(const StepVerdict& step) {
  return absl::StrCat(step.pass, "/", step.property, "/", Name(step.verdict));
}

// Reads from the end, because the name of a user's pass may have a slash of its own.
std::optional<StepVerdict> ParseStoredKey(absl::string_view key) {
  const std::vector<std::string> parts = absl::StrSplit(key, '/');
  if (parts.size() < 3) return std::nullopt;
  const auto property = parts.end() - 2;
  for (const Verdict verdict : kVerdicts) {
    if (parts.back() != Name(verdict)) continue;
    return StepVerdict{.pass = absl::StrJoin(parts.begin(), property, "/"),
                       .property = *property,
                       .verdict = verdict};
  }
  return std::nullopt;
}

}  // namespace

bool StepVerdict::operator<(const StepVerdict& other) const {
  return StoredKey(*this) < StoredKey(other);
}

VerdictCounts CountVerdicts(const CheckReport& report) {
  VerdictCounts counts;
  for (const CheckedStep& step : report.steps) {
    if (!step.changed) continue;
    ++counts[{.pass = step.pass, .property = step.property, .verdict = step.judgement.verdict}];
  }
  return counts;
}

StoredVerdictCounts ToStored(const VerdictCounts& counts) {
  StoredVerdictCounts stored;
  for (const auto& [step, count] : counts) stored[StoredKey(step)] = count;
  return stored;
}

absl::StatusOr<VerdictCounts> FromStored(const StoredVerdictCounts& stored) {
  VerdictCounts counts;
  for (const auto& [key, count] : stored) {
    const std::optional<StepVerdict> step = ParseStoredKey(key);
    if (!step) return Invalid("'", key, "' is not of the form pass/property/verdict");
    counts[*step] = count;
  }
  return counts;
}

}  // namespace hlov
