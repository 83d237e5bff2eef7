#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <string>
#include <vector>

namespace hlov::cli {

struct JunitCase {
  std::string name;
  std::optional<std::string> failure;
};

// The XML that CI systems read test results from.
std::string JunitText(absl::string_view suite, const std::vector<JunitCase>& cases);

}  // namespace hlov::cli
