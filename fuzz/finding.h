// A finding is one text file that is also valid HLO. docs/fuzzing.md describes the format.
#pragma once

#include "hlov/fuzz/trial.h"

namespace hlov {

inline constexpr int kFindingVersion = 1;

struct Finding {
  Trial trial;
  Failure failure;
};

std::string FindingText(const Finding& finding);
absl::StatusOr<Finding> ParseFinding(absl::string_view text, absl::string_view file = "<text>");

}  // namespace hlov
