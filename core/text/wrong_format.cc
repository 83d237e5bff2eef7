#include "hlov/core/text/wrong_format.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "hlov/core/text/scanner.h"

namespace hlov {
namespace {

// Enough of a file to tell binary data from text.
constexpr size_t kHeadBytes = 200;

struct Symptom {
  absl::string_view bytes;
  absl::string_view advice;
};

constexpr absl::string_view kUtf16 = "this is UTF-16; save it as UTF-8";
constexpr absl::string_view kArchive = "this is an archive; unpack it first";

constexpr Symptom kMagicNumbers[] = {
    {"\xFF\xFE", kUtf16},       // little-endian
    {"\xFE\xFF", kUtf16},       // big-endian
    {"PK\x03\x04", kArchive},   // zip
    {"\x1F\x8B", kArchive},     // gzip
    {"\xFD\x37zXZ", kArchive},  // xz
};

// What copying and pasting leaves anywhere in a text.
constexpr Symptom kPasteDamage[] = {
    {"\x1B[", "this text has a terminal's colour codes; save it without them"},
    {"```", "this text has Markdown's code fences; take them out"},
    {"\xC2\xA0", "this text has no-break spaces, as from a web page; replace them with spaces"},
    {"\xE2\x80\x9C",
     "this text has curly quotes, as from a web page; replace them with straight ones"},
};

bool IsBinary(absl::string_view head) {
  return absl::c_any_of(head,
                        [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

}  // namespace

std::optional<absl::string_view> DiagnoseWrongFormat(absl::string_view text) {
  const absl::string_view unmarked = absl::StripPrefix(text, kUtf8ByteOrderMark);
  const absl::string_view head = absl::StripLeadingAsciiWhitespace(unmarked).substr(0, kHeadBytes);
  for (const Symptom& symptom : kMagicNumbers) {
    if (absl::StartsWith(head, symptom.bytes)) return symptom.advice;
  }
  for (const Symptom& symptom : kPasteDamage) {
    if (absl::StrContains(text, symptom.bytes)) return symptom.advice;
  }
  if (absl::StartsWith(head, "HloModule")) return std::nullopt;

  const bool starts_with_comment = absl::StartsWith(head, "/");
  if (!starts_with_comment && absl::StrContains(text, "HloModule ")) {
    return "other text comes before HloModule, such as the prefix of a log's lines; take it out";
  }
  const bool is_mlir_bytecode = absl::StartsWith(head, "ML\xEFR");
  if (is_mlir_bytecode || absl::StrContains(text, "func.func ")) {
    return "this is StableHLO, not HLO text; JAX gives that with lowered.as_text(\"hlo\")";
  }
  const bool is_text_protobuf =
      absl::StartsWith(head, "name: ") || absl::StartsWith(head, "hlo_module {");
  if (is_text_protobuf || IsBinary(head)) {
    return "this is a protobuf or another binary file, not HLO text; XLA writes that with "
           "--xla_dump_hlo_as_text, and JAX gives it with lowered.as_text(\"hlo\")";
  }
  return std::nullopt;
}

}  // namespace hlov
