#include "hlov/cli/io.h"

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include "hlov/core/base/files.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/compare/inputs.h"

namespace hlov::cli {
namespace {

// Whole if it is short. --output has every element.
std::string Excerpt(const Literal& array) {
  constexpr int64_t kMaxElementsShown = 64;
  if (array.size() <= kMaxElementsShown) return ValueText(array.shape(), {array});
  std::string text;
  for (int64_t i = 0; i < kMaxElementsShown; ++i)
    absl::StrAppend(&text, ElementText(array, i), ", ");
  return absl::StrCat("{", text, "...}");
}

bool IsNamedLikeADumpFile(const std::filesystem::path& file) {
  return file.extension() == ".txt" && absl::StrContains(file.filename().string(), "module_");
}

// The paths, and the dump files in those that are folders.
std::vector<std::string> WithDumpFiles(const std::vector<std::string>& paths) {
  std::vector<std::string> files = paths;
  for (const std::string& path : paths) {
    std::error_code not_a_folder;
    for (const auto& entry : std::filesystem::directory_iterator(path, not_a_folder)) {
      if (IsNamedLikeADumpFile(entry.path())) files.push_back(entry.path());
    }
  }
  return files;
}

// A device such as /dev/null may well be both read and written.
bool AreTheSamePlainFile(const std::string& a, const std::string& b) {
  std::error_code missing;
  return std::filesystem::is_regular_file(a, missing) && std::filesystem::equivalent(a, b, missing);
}

}  // namespace

std::string SourceName(const std::string& path) { return path == "-" ? "<stdin>" : path; }

bool IsFolder(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(path, missing);
}

absl::StatusOr<Module> LoadModule(const std::string& path) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseModule(text, SourceName(path));
}

absl::StatusOr<Leaves> LoadArrays(const std::string& file, absl::string_view prefix,
                                  const std::vector<NamedLeaf>& leaves) {
  HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(file, prefix));
  return FitArrays(arrays, file, prefix, leaves);
}

absl::StatusOr<Leaves> LoadArguments(const Module& module, const ArgumentSource& source) {
  if (source.file.empty()) return RandomArguments(module, source.seed);
  return LoadArrays(source.file, "arg", ArgumentLeaves(module));
}

absl::StatusOr<Leaves> LoadArguments(const Executable& executable, const ArgumentSource& source) {
  std::vector<NamedLeaf> leaves;
  const Shape shapes = executable.argument_shapes();
  for (const Shape& shape : shapes.leaves()) leaves.push_back({"the executable's argument", shape});
  if (!source.file.empty()) return LoadArrays(source.file, "arg", leaves);
  Random random(source.seed);
  Leaves arguments;
  for (const NamedLeaf& leaf : leaves)
    arguments.push_back(RandomLiteral(leaf.shape, ValueRange::kModerate, random));
  return arguments;
}

absl::Status ShowResults(const Leaves& results, const std::string& output, const Printer& printer) {
  const bool prints_values = output.empty();
  if (!prints_values) HLOV_RETURN_IF_ERROR(WriteNpz(output, "out", results));
  Json entries = Json::array();
  std::string text;
  for (const Literal& result : results) {
    if (result.shape().is_token()) continue;
    const std::string key = absl::StrCat("out", entries.size());
    const std::string shape = result.shape().ToStringWithoutLayouts();
    Json entry = {{"key", key}, {"shape", shape}};
    // The text of a large array takes long to make.
    if (prints_values && printer.prints_json) entry["value"] = ValueText(result.shape(), {result});
    entries.push_back(std::move(entry));
    absl::StrAppend(&text, key, " = ", shape);
    if (prints_values) absl::StrAppend(&text, " ", Excerpt(result));
    text += "\n";
  }
  printer.Print({{"outputs", entries}}, text);
  return absl::OkStatus();
}

absl::Status CheckNoInputIsOverwritten(const CommandFiles& files) {
  std::vector<std::string> inputs = WithDumpFiles(files.reads);
  absl::c_replace(inputs, std::string("-"), std::string("/dev/stdin"));
  for (const std::string& output : WithDumpFiles(files.writes)) {
    for (const std::string& input : inputs) {
      if (AreTheSamePlainFile(input, output))
        return Invalid("writing ", output, " would overwrite the input ", input);
    }
  }
  return absl::OkStatus();
}

}  // namespace hlov::cli
