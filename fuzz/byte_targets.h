// What each libFuzzer target does with its bytes. Nothing here needs libFuzzer itself.
#pragma once

#include <absl/types/span.h>

#include <optional>
#include <string>

namespace hlov {

struct ByteTarget {
  const char* name;
  // Describes the failure, if there is one. For the compiler, that is the text of a finding.
  std::optional<std::string> (*run)(absl::string_view input);
  // Gives an input that has the target's structure: a small change to `input` if that has it.
  std::string (*mutate)(absl::string_view input, uint64_t seed);
};

absl::Span<const ByteTarget> ByteTargets();

}  // namespace hlov
