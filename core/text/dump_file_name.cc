#include "hlov/core/text/dump_file_name.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "hlov/core/text/dump_steps.h"

namespace hlov {
namespace {

// A name without its extension, split at the dots. Each Match function takes a stage of several
// parts from the end, and leaves at least one for the module.
using Parts = absl::Span<const absl::string_view>;

std::string ModuleName(Parts parts, size_t stage_parts) {
  return absl::StrJoin(parts.first(parts.size() - stage_parts), ".");
}

std::optional<DumpFileName> MatchInput(Parts parts) {
  if (parts.back() != "before_optimizations") return std::nullopt;
  return DumpFileName{.module = ModuleName(parts, /*stage_parts=*/1),
                      .position = DumpFileName::kBeforeAllPasses};
}

std::optional<DumpFileName> MatchOutput(Parts parts) {
  if (!absl::EndsWith(parts.back(), "after_optimizations")) return std::nullopt;
  // A GPU's name has a dot of its own, as in sm_9.0_gpu_after_optimizations.
  const bool names_a_gpu = parts.size() > 2 && absl::StartsWith(parts[parts.size() - 2], "sm_");
  const size_t stage_parts = names_a_gpu ? 2 : 1;
  return DumpFileName{.module = ModuleName(parts, stage_parts),
                      .position = DumpFileName::kAfterAllPasses,
                      .is_from_xla_gpu = absl::EndsWith(parts.back(), "gpu_after_optimizations")};
}

// NUMBER.PIPELINE.after_PASS.before_PASS
std::optional<DumpFileName> MatchBetweenPasses(Parts parts) {
  constexpr size_t kStageParts = 4;
  if (parts.size() <= kStageParts) return std::nullopt;
  const Parts stage = parts.last(kStageParts);
  int64_t position = 0;
  absl::string_view after = stage[2];
  absl::string_view before = stage[3];
  if (!absl::SimpleAtoi(stage[0], &position)) return std::nullopt;
  if (!absl::ConsumePrefix(&after, "after_")) return std::nullopt;
  if (!absl::ConsumePrefix(&before, "before_")) return std::nullopt;
  return DumpFileName{.module = ModuleName(parts, kStageParts),
                      .position = position,
                      .pipeline = std::string(stage[1]),
                      .after = std::string(after),
                      .before = std::string(before),
                      .is_from_xla_gpu = stage[1] == "pre-scheduling-copy-insertion"};
}

// NUMBER.copy-insertion.STATE
std::optional<DumpFileName> MatchInsideCopyInsertion(Parts parts) {
  constexpr size_t kStageParts = 3;
  if (parts.size() <= kStageParts) return std::nullopt;
  const Parts stage = parts.last(kStageParts);
  int64_t position = 0;
  if (!absl::SimpleAtoi(stage[0], &position) || stage[1] != kCopyInsertionName) return std::nullopt;
  return DumpFileName{.module = ModuleName(parts, kStageParts),
                      .position = position,
                      .after = std::string(kCopyInsertionName),
                      .is_inside_pass = true};
}

}  // namespace

std::optional<DumpFileName> ParseDumpFileName(const std::filesystem::path& path) {
  if (path.extension() != ".txt") return std::nullopt;
  const std::string stem = path.stem();
  std::vector<absl::string_view> parts = absl::StrSplit(stem, '.');
  const bool has_timestamp = !absl::StartsWith(parts[0], "module_");
  if (has_timestamp) parts.erase(parts.begin());
  if (parts.size() < 2 || !absl::StartsWith(parts[0], "module_")) return std::nullopt;
  const bool is_plan = absl::ConsumeSuffix(&parts.back(), "-buffer-assignment");
  for (const auto match : {MatchInput, MatchOutput, MatchBetweenPasses, MatchInsideCopyInsertion}) {
    std::optional<DumpFileName> name = match(parts);
    if (!name) continue;
    name->is_plan = is_plan;
    return name;
  }
  return std::nullopt;
}

}  // namespace hlov
