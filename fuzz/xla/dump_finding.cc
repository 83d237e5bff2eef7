#include "hlov/fuzz/xla/dump_finding.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/compare/arguments.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {
namespace {

// XLA lists the options that are not at their defaults, as `name: value` lines.
std::vector<std::string> FlagsIn(absl::string_view debug_options) {
  std::vector<std::string> flags;
  for (const absl::string_view line : absl::StrSplit(debug_options, '\n')) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(": ", 1));
    const absl::string_view name = field.first;
    if (!absl::StartsWith(name, "xla_") || absl::StrContains(name, "dump")) continue;
    absl::string_view value = absl::StripAsciiWhitespace(field.second);
    absl::ConsumePrefix(&value, "\"");
    absl::ConsumeSuffix(&value, "\"");
    if (value.empty()) continue;
    // A field that holds a list has a line for each item.
    const std::string prefix = absl::StrCat(name, "=");
    if (!flags.empty() && absl::StartsWith(flags.back(), prefix)) {
      absl::StrAppend(&flags.back(), ",", value);
    } else {
      flags.push_back(absl::StrCat(prefix, value));
    }
  }
  return flags;
}

}  // namespace

absl::StatusOr<Finding> FindingFromDump(const DumpedModule& dump, std::optional<Leaves> inputs) {
  const std::filesystem::path& first = dump.files[0].path;
  if (!dump.from_xla)
    return Invalid(dump.name, " was dumped by hlov, and only XLA's dumps are run");
  if (!dump.files[0].after.empty())
    return Invalid("the dump of ", dump.name, " has no before_optimizations file");
  Trial trial{.target = dump.from_xla_gpu ? FuzzTarget::kXlaGpu : FuzzTarget::kXla,
              .any_floats = !dump.from_xla_gpu};
  HLOV_ASSIGN_OR_RETURN(trial.module, ReadFile(first));
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(trial.module, first.filename().string()));
  HLOV_RETURN_IF_ERROR(CheckMemoryNeeded(module));
  if (inputs) {
    trial.inputs = *std::move(inputs);
  } else {
    trial.inputs = Arguments(module, {FloatDistribution::kWeights}, /*seed=*/0, {}).Materialize();
  }
  const std::filesystem::path options = first.parent_path() / (dump.name + ".debug_options");
  std::error_code error;
  if (std::filesystem::exists(options, error)) {
    HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(options));
    trial.xla_flags = FlagsIn(text);
  }
  return Finding{.trial = std::move(trial)};
}

}  // namespace hlov
