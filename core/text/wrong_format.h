#pragma once

#include <absl/strings/string_view.h>

#include <optional>

namespace hlov {

// For text that did not parse as HLO: what it is instead and what to do about it, if the mistake is
// a usual one.
std::optional<absl::string_view> DiagnoseWrongFormat(absl::string_view text);

}  // namespace hlov
