#include "hlov/fuzz/trial/finding.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <set>

#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/xla/xla_report.h"

namespace hlov {
namespace {

absl::Status ReadField(absl::string_view key, absl::string_view value, Finding& finding) {
  CodeOptions& options = finding.trial.options;
  bool read = true;
  if (key == "culprit") {
    finding.failure.culprit = std::string(value);
  } else if (key == "property") {
    finding.failure.property = std::string(value);
  } else if (key == "seen") {
    absl::StrAppend(&finding.failure.seen, finding.failure.seen.empty() ? "" : "\n", value);
  } else if (key == "target") {
    HLOV_ASSIGN_OR_RETURN(finding.trial.target, FuzzTargetNamed(value));
  } else if (key == "xla-flags") {
    finding.trial.xla_flags = absl::StrSplit(value, ' ', absl::SkipEmpty());
  } else if (key == "any-floats") {
    read = absl::SimpleAtob(value, &finding.trial.any_floats);
  } else if (key == "passes") {
    finding.trial.passes = absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty());
  } else if (key == "min-library-work") {
    read = absl::SimpleAtoi(value, &options.min_library_work);
  } else if (key == "seed") {
    read = absl::SimpleAtoi(value, &finding.trial.seed);
  } else if (key == "strict-float") {
    read = absl::SimpleAtob(value, &options.strict_float);
  } else if (key == "min-parallel-work") {
    read = absl::SimpleAtoi(value, &options.min_parallel_work);
  } else if (key == "backend") {
    read = BackendNamed(value).has_value();
    options.backend = BackendNamed(value).value_or(Backend::kCpu);
  } else if (key == "processor") {
    options.processor = value == "host" ? "" : std::string(value);
  } else if (key == "input") {
    HLOV_ASSIGN_OR_RETURN(finding.trial.inputs.emplace_back(), ParseLiteral(value));
  }
  // Any other comment is a reader's note.
  return read ? absl::OkStatus() : Invalid("'", value, "' is not a value for ", key);
}

// Leaves out the ops that come and go with the way that a module is written.
std::set<Opcode> TellingOps(const Finding& finding) {
  std::set<Opcode> opcodes;
  const absl::StatusOr<Module> module = ParseModule(finding.trial.module);
  for (const Computation* computation :
       module.ok() ? module->PostOrder() : std::vector<Computation*>{}) {
    for (const Instruction* op : computation->instructions()) {
      if (Family(op->opcode) != OpFamily::kStructure && !op->Is(Opcode::kBroadcast))
        opcodes.insert(op->opcode);
    }
  }
  return opcodes;
}

// Nothing can lie beside one.
bool IsDeviceOrPipe(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_other(path, error);
}

std::string BaseOf(std::filesystem::path path) {
  return path.extension() == ".hlo" ? path.replace_extension() : path;
}

}  // namespace

bool Resembles(const Finding& finding, const Finding& known) {
  return finding.trial.target == known.trial.target &&
         finding.failure.signature() == known.failure.signature() &&
         absl::c_all_of(known.trial.xla_flags,
                        [&](const std::string& flag) {
                          return absl::c_linear_search(finding.trial.xla_flags, flag);
                        }) &&
         absl::c_includes(TellingOps(finding), TellingOps(known));
}

bool ShowsItIsGone(const Finding& finding, const TrialResult& replay) {
  // With verdicts, all that was skipped is the run of the native code.
  return !replay.skipped || (finding.trial.target == FuzzTarget::kSelf &&
                             !replay.verdicts.empty() && !finding.blames_backend());
}

bool HasLargeInputs(const Trial& trial) {
  constexpr int64_t kMaxElementsInText = 1 << 14;
  int64_t elements = 0;
  for (const Literal& input : trial.inputs) elements += input.size();
  return elements > kMaxElementsInText;
}

absl::Status SaveFindingAlone(const std::filesystem::path& path, const Finding& finding) {
  if (!HasLargeInputs(finding.trial) || IsDeviceOrPipe(path))
    return WriteFile(path, FindingText(finding));
  const std::filesystem::path beside = BaseOf(path) + ".inputs.npz";
  HLOV_RETURN_IF_ERROR(WriteNpz(beside, "arg", finding.trial.inputs));
  return WriteFile(path, FindingTextBeside(finding, beside.filename().string()));
}

absl::Status SaveFinding(const std::filesystem::path& path, const Finding& finding) {
  HLOV_RETURN_IF_ERROR(SaveFindingAlone(path, finding));
  if (finding.trial.target != FuzzTarget::kXla || IsDeviceOrPipe(path)) return absl::OkStatus();
  return SaveXlaReport(BaseOf(path), finding);
}

std::string FindingText(const Finding& finding) { return FindingTextBeside(finding, ""); }

std::string FindingTextBeside(const Finding& finding, absl::string_view inputs_file) {
  std::string text;
  const auto field = [&](absl::string_view key, const auto& value) {
    absl::StrAppend(&text, "// ", key, ": ", value, "\n");
  };
  const CodeOptions& options = finding.trial.options;
  // Version 2 only adds keys, and a finding without them also opens in an older hlov.
  field("hlov-finding", finding.trial.any_floats || !inputs_file.empty() ? kFindingVersion : 1);
  field("culprit", finding.failure.culprit);
  field("property", finding.failure.property);
  for (const absl::string_view line : absl::StrSplit(finding.failure.seen, '\n'))
    field("seen", line);
  field("target", Name(finding.trial.target));
  field("seed", finding.trial.seed);
  if (finding.trial.target == FuzzTarget::kXla) {
    field("xla-flags", absl::StrJoin(finding.trial.xla_flags, " "));
    if (finding.trial.any_floats) field("any-floats", "true");
  } else {
    field("passes", absl::StrJoin(finding.trial.passes, ","));
    field("backend", Name(options.backend));
    field("strict-float", options.strict_float ? "true" : "false");
    field("min-parallel-work", options.min_parallel_work);
    field("min-library-work", options.min_library_work);
    field("processor", options.processor.empty() ? "host" : options.processor);
  }
  if (inputs_file.empty()) {
    for (const Literal& input : finding.trial.inputs) field("input", LiteralText(input));
  } else {
    field("inputs-file", inputs_file);
  }
  return text + finding.trial.module;
}

absl::StatusOr<Finding> ParseFinding(absl::string_view text, absl::string_view file) {
  Finding finding;
  int version = 0;
  std::filesystem::path inputs_file;
  absl::string_view rest = absl::StripPrefix(text, "\xEF\xBB\xBF");
  for (int number = 1; !rest.empty(); ++number) {
    const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    absl::string_view line = absl::StripAsciiWhitespace(rest.substr(0, length));
    if (!line.empty() && !absl::ConsumePrefix(&line, "//")) break;
    rest.remove_prefix(length);
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const absl::string_view key = absl::StripAsciiWhitespace(field.first);
    if (key == "hlov-finding" &&
        (!absl::SimpleAtoi(field.second, &version) || version < 1 || version > kFindingVersion)) {
      return Invalid(file, ":", number, ": this finding has version", field.second,
                     ", and this hlov reads up to version ", kFindingVersion);
    }
    const absl::string_view value = key == "seen" ? absl::StripPrefix(field.second, " ")
                                                  : absl::StripAsciiWhitespace(field.second);
    // In version 1, a line with one of the later keys is a reader's note.
    if (version < 2 && (key == "inputs-file" || key == "any-floats")) continue;
    if (key == "inputs-file") inputs_file = std::string(value);
    HLOV_RETURN_IF_ERROR(Prefixed(ReadField(key, value, finding), file, ":", number, ": "));
  }
  if (version == 0)
    return Invalid(file, " is not a finding: it has no '// hlov-finding:' line before the module");
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(text, file));
  if (!inputs_file.empty()) {
    if (inputs_file.has_parent_path())
      return Invalid(file, ": inputs-file must name a file beside the finding");
    const std::string path = std::filesystem::path(std::string(file)).replace_filename(inputs_file);
    HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(path, "arg"));
    HLOV_ASSIGN_OR_RETURN(finding.trial.inputs,
                          FitArrays(arrays, path, "arg", ArgumentLeaves(module)));
  }
  HLOV_RETURN_IF_ERROR(Prefixed(
      VerifyArguments(module.entry_layout().parameters, finding.trial.inputs), file, ": "));
  finding.trial.module = std::string(rest);
  return finding;
}

}  // namespace hlov
