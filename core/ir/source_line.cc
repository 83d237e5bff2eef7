#include "hlov/core/ir/source_line.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

namespace hlov {
namespace {

// What follows `start`, up to one of the characters in `ends`.
absl::string_view After(absl::string_view text, absl::string_view start, absl::string_view ends) {
  const size_t at = text.find(start);
  if (at == absl::string_view::npos) return "";
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find_first_of(ends));
}

absl::string_view Row(absl::string_view tables, absl::string_view table, absl::string_view number) {
  const size_t start = tables.find(table);
  if (start == absl::string_view::npos || number.empty()) return "";
  return After(tables.substr(start, tables.find("\n\n", start) - start),
               absl::StrCat("\n", number, " "), "\n");
}

}  // namespace

std::string SourceLine(const Instruction& instruction) {
  const std::string& metadata = instruction[attr::kMetadata];
  // Older versions write the place itself, and newer ones a row in the module's tables.
  absl::string_view file = After(metadata, "source_file=\"", "\"");
  absl::string_view line = After(metadata, "source_line=", " }");
  if (const absl::string_view frame = After(metadata, "stack_frame_id=", " }");
      file.empty() && !frame.empty()) {
    const std::string& tables = instruction.parent->module().source_tables;
    const absl::string_view location =
        Row(tables, "FileLocations",
            After(Row(tables, "StackFrames", frame), "file_location_id=", " }"));
    file = absl::StripSuffix(
        absl::StripPrefix(Row(tables, "FileNames", After(location, "file_name_id=", " }")), "\""),
        "\"");
    line = After(location, " line=", " }");
  }
  if (!file.empty() && !line.empty()) return absl::StrCat(file, ":", line);
  return instruction.Is(Opcode::kFusion) && instruction.callees.size() == 1 &&
                 instruction.callee()->root()
             ? SourceLine(*instruction.callee()->root())
             : "";
}

}  // namespace hlov
