// A finding is one text file that is also valid HLO. docs/fuzzing.md describes the format.
#pragma once

#include <filesystem>

#include "hlov/fuzz/trial/trial.h"

namespace hlov {

inline constexpr int kFindingVersion = 2;

struct Finding {
  Trial trial;
  Failure failure;

  // True if only a run of the generated code shows the fault.
  bool blames_backend() const { return failure.culprit == BackendCulprit(trial); }
};

std::string FindingText(const Finding& finding);
// Names that .npz file beside it in place of the inputs.
std::string FindingTextBeside(const Finding& finding, const std::string& inputs_file);
// True if the inputs are too large for the text.
bool HasLargeInputs(const Trial& trial);
// Large inputs go to a .npz file beside it.
absl::Status SaveFindingAlone(const std::filesystem::path& path, const Finding& finding);
// The same, and a finding in XLA gets a report (.md) and a reproducer (.py) beside it.
absl::Status SaveFinding(const std::filesystem::path& path, const Finding& finding);

// True if `finding` looks like `known`, which says something only if both are reduced: it has the
// same failure, and all of its flags and kinds of op.
bool Resembles(const Finding& finding, const Finding& known);
// For a replay without a failure: true if it got as far as the finding's culprit.
bool ShowsItIsGone(const Finding& finding, const TrialResult& replay);

// `file` is also where a file of inputs is looked for.
absl::StatusOr<Finding> ParseFinding(absl::string_view text, absl::string_view file = "<text>");

}  // namespace hlov
