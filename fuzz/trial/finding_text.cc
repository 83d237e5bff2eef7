// The text of a finding: a header of `// key: value` lines, and then the module.
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {
namespace {

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

// In version 1, a line with one of these keys is a reader's note.
bool IsNewInVersion2(absl::string_view key) {
  return key == "inputs-file" || key == "any-floats" || key == "schedule-seed";
}

struct Field {
  int line_number;
  absl::string_view key;
  // All after the colon, spaces included.
  absl::string_view text;

  absl::string_view value() const { return absl::StripAsciiWhitespace(text); }
};

// Takes the comments and blank lines off the start of `text`.
std::vector<Field> ConsumeHeader(absl::string_view& text) {
  std::vector<Field> fields;
  absl::ConsumePrefix(&text, kByteOrderMark);
  for (int line_number = 1; !text.empty(); ++line_number) {
    const size_t line_end = text.find('\n');
    const size_t length = line_end == absl::string_view::npos ? text.size() : line_end + 1;
    absl::string_view line = absl::StripAsciiWhitespace(text.substr(0, length));
    const bool is_comment = absl::ConsumePrefix(&line, "//");
    if (!is_comment && !line.empty()) break;
    text.remove_prefix(length);
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    fields.push_back({.line_number = line_number,
                      .key = absl::StripAsciiWhitespace(parts.first),
                      .text = parts.second});
  }
  return fields;
}

absl::Status BadValue(const Field& field) {
  return Invalid("'", field.value(), "' is not a value for ", field.key);
}

absl::Status ReadBool(const Field& field, bool& flag) {
  return absl::SimpleAtob(field.value(), &flag) ? absl::OkStatus() : BadValue(field);
}

template <typename Integer>
absl::Status ReadInteger(const Field& field, Integer& number) {
  return absl::SimpleAtoi(field.value(), &number) ? absl::OkStatus() : BadValue(field);
}

struct Header {
  // Zero until its line has been read.
  int version = 0;
  std::filesystem::path inputs_file;
  // Without its module.
  Finding finding;
};

absl::Status ReadVersion(const Field& field, int& version) {
  if (absl::SimpleAtoi(field.text, &version) && version >= 1 && version <= kFindingVersion)
    return absl::OkStatus();
  return Invalid("this finding has version", field.text, ", and this hlov reads up to version ",
                 kFindingVersion);
}

// Any other key makes a reader's note.
absl::Status ReadField(const Field& field, Header& header) {
  Failure& failure = header.finding.failure;
  Trial& trial = header.finding.trial;
  const absl::string_view key = field.key;
  const absl::string_view value = field.value();
  if (header.version < 2 && IsNewInVersion2(key)) return absl::OkStatus();
  if (key == "hlov-finding") return ReadVersion(field, header.version);
  if (key == "seed") return ReadInteger(field, trial.seed);
  if (key == "any-floats") return ReadBool(field, trial.any_floats);
  if (key == "strict-float") return ReadBool(field, trial.options.strict_float);
  if (key == "min-parallel-work") return ReadInteger(field, trial.options.min_parallel_work);
  if (key == "min-library-work") return ReadInteger(field, trial.options.min_library_work);
  if (key == "schedule-seed") return ReadInteger(field, trial.options.schedule_seed);

  if (key == "culprit") {
    failure.culprit = std::string(value);
  } else if (key == "property") {
    failure.property = std::string(value);
  } else if (key == "seen") {
    // Each line keeps its indentation.
    if (!failure.seen.empty()) failure.seen += '\n';
    absl::StrAppend(&failure.seen, absl::StripPrefix(field.text, " "));
  } else if (key == "target") {
    HLOV_ASSIGN_OR_RETURN(trial.target, FuzzTargetNamed(value));
  } else if (key == "xla-flags") {
    trial.xla_flags = absl::StrSplit(value, ' ', absl::SkipEmpty());
  } else if (key == "passes") {
    trial.passes = absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty());
  } else if (key == "backend") {
    const std::optional<Backend> backend = BackendNamed(value);
    if (!backend) return BadValue(field);
    trial.options.backend = *backend;
  } else if (key == "processor") {
    trial.options.processor = value == "host" ? "" : std::string(value);
  } else if (key == "input") {
    HLOV_ASSIGN_OR_RETURN(Literal input, ParseLiteral(value));
    trial.inputs.push_back(std::move(input));
  } else if (key == "inputs-file") {
    header.inputs_file = std::string(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<Leaves> ReadInputsBeside(absl::string_view finding_file,
                                        const std::filesystem::path& name, const Module& module) {
  if (name.has_parent_path())
    return Invalid(finding_file, ": inputs-file must name a file beside the finding");
  const std::string path = std::filesystem::path(std::string(finding_file)).replace_filename(name);
  HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(path, "arg"));
  return FitArrays(arrays, path, "arg", ArgumentLeaves(module));
}

std::string FindingTextWith(const Finding& finding, const std::optional<std::string>& inputs_file) {
  const Trial& trial = finding.trial;
  std::string text;
  const auto add_field = [&](absl::string_view key, const auto& value) {
    absl::StrAppend(&text, "// ", key, ": ", value, "\n");
  };
  // Version 2 only adds keys and a target, and a finding without them also opens in an older hlov.
  const bool needs_version_2 = trial.any_floats || inputs_file.has_value() ||
                               trial.options.schedule_seed != 0 ||
                               trial.target == FuzzTarget::kXlaGpu;
  add_field("hlov-finding", needs_version_2 ? kFindingVersion : 1);
  add_field("culprit", finding.failure.culprit);
  add_field("property", finding.failure.property);
  for (const absl::string_view line : absl::StrSplit(finding.failure.seen, '\n'))
    add_field("seen", line);
  add_field("target", Name(trial.target));
  add_field("seed", trial.seed);
  if (IsXla(trial.target)) {
    add_field("xla-flags", absl::StrJoin(trial.xla_flags, " "));
    if (trial.any_floats) add_field("any-floats", "true");
  } else {
    const CodeOptions& options = trial.options;
    add_field("passes", absl::StrJoin(trial.passes, ","));
    add_field("backend", Name(options.backend));
    add_field("strict-float", options.strict_float ? "true" : "false");
    add_field("min-parallel-work", options.min_parallel_work);
    add_field("min-library-work", options.min_library_work);
    if (options.schedule_seed != 0) add_field("schedule-seed", options.schedule_seed);
    add_field("processor", options.processor.empty() ? "host" : options.processor);
  }
  if (inputs_file) {
    add_field("inputs-file", *inputs_file);
  } else {
    for (const Literal& input : trial.inputs) add_field("input", LiteralText(input));
  }
  return text + trial.module;
}

}  // namespace

std::string FindingTextBeside(const Finding& finding, const std::string& inputs_file) {
  return FindingTextWith(finding, inputs_file);
}

std::string FindingText(const Finding& finding) {
  return FindingTextWith(finding, /*inputs_file=*/std::nullopt);
}

absl::StatusOr<Finding> ParseFinding(absl::string_view text, absl::string_view file) {
  absl::string_view module_text = text;
  Header header;
  for (const Field& field : ConsumeHeader(module_text))
    HLOV_RETURN_IF_ERROR(Prefixed(ReadField(field, header), file, ":", field.line_number, ": "));
  if (header.version == 0)
    return Invalid(file, " is not a finding: it has no '// hlov-finding:' line before the module");

  // The whole text, so that an error has the right line number.
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(text, file));
  Trial& trial = header.finding.trial;
  trial.module = std::string(module_text);
  if (!header.inputs_file.empty()) {
    HLOV_ASSIGN_OR_RETURN(trial.inputs, ReadInputsBeside(file, header.inputs_file, module));
  }
  HLOV_RETURN_IF_ERROR(
      Prefixed(VerifyArguments({ArgumentShapes(module)}, trial.inputs), file, ": "));
  return std::move(header.finding);
}

}  // namespace hlov
