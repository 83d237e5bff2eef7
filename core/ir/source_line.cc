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

// The value of a field in text such as `{line=8 column=2}`. `name` includes the `=`.
absl::string_view Field(absl::string_view text, absl::string_view name) {
  return After(text, name, " }");
}

// Each table is its name, a line for each row that starts with its number, and a blank line.
absl::string_view Row(absl::string_view tables, absl::string_view name, absl::string_view number) {
  const size_t start = tables.find(name);
  if (start == absl::string_view::npos || number.empty()) return "";
  const absl::string_view table = tables.substr(start, tables.find("\n\n", start) - start);
  return After(table, absl::StrCat("\n", number, " "), "\n");
}

// Either is empty if it is not known.
struct Location {
  absl::string_view file;
  absl::string_view line;
};

Location LocationOfFrame(absl::string_view tables, absl::string_view frame_id) {
  const absl::string_view frame = Row(tables, "StackFrames", frame_id);
  const absl::string_view place = Row(tables, "FileLocations", Field(frame, "file_location_id="));
  const absl::string_view quoted = Row(tables, "FileNames", Field(place, "file_name_id="));
  // The space tells `line` from `end_line`.
  return {.file = absl::StripSuffix(absl::StripPrefix(quoted, "\""), "\""),
          .line = Field(place, " line=")};
}

// Older versions of XLA write the place itself, and newer ones a row in the module's tables.
Location LocationOf(const Instruction& instruction) {
  const std::string& metadata = instruction[attr::kMetadata];
  const absl::string_view file = After(metadata, "source_file=\"", "\"");
  if (!file.empty()) return {.file = file, .line = Field(metadata, "source_line=")};
  const absl::string_view frame_id = Field(metadata, "stack_frame_id=");
  if (frame_id.empty()) return {};
  return LocationOfFrame(instruction.parent->module().source_tables, frame_id);
}

}  // namespace

std::string SourceLine(const Instruction& instruction) {
  const auto [file, line] = LocationOf(instruction);
  if (!file.empty() && !line.empty()) return absl::StrCat(file, ":", line);
  // The verifier's messages call this, so a fusion may lack its callee or its root.
  if (!instruction.Is(Opcode::kFusion) || instruction.callees.size() != 1) return "";
  const Instruction* root = instruction.callee()->root();
  return root ? SourceLine(*root) : "";
}

}  // namespace hlov
