// How often the checker gave each verdict, by pass and property.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "hlov/proofs/check/check.h"

namespace hlov {

struct StepVerdict {
  std::string pass;
  std::string property;
  Verdict verdict = Verdict::kUnknown;

  bool operator==(const StepVerdict&) const = default;
  // The order of the keys in a campaign's record, which reports keep.
  bool operator<(const StepVerdict& other) const;
};

using VerdictCounts = std::map<StepVerdict, int64_t>;

// Leaves out the steps that changed nothing, since those are proved for free.
VerdictCounts CountVerdicts(const CheckReport& report);

// The same counts as JSON holds them, under keys such as `cse/equivalence/proved`.
using StoredVerdictCounts = std::map<std::string, int64_t>;
StoredVerdictCounts ToStored(const VerdictCounts& counts);
absl::StatusOr<VerdictCounts> FromStored(const StoredVerdictCounts& stored);

}  // namespace hlov
