#include "hlov/cli/io.h"

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include <iostream>

#include "hlov/core/base/files.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/compare/inputs.h"

namespace hlov::cli {
namespace {

// Whole if it is short. --output has every element.
std::string Excerpt(const Literal& array) {
  constexpr int64_t kShown = 64;
  if (array.size() <= kShown) return ValueText(array.shape(), {array});
  std::string text;
  for (int64_t i = 0; i < kShown; ++i) absl::StrAppend(&text, ElementText(array, i), ", ");
  return absl::StrCat("{", text, "...}");
}

}  // namespace

absl::StatusOr<Module> LoadModule(const std::string& path, bool verify) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const std::string name = path == "-" ? "<stdin>" : path;
  return verify ? ParseModule(text, name) : ParseUnverifiedModule(text, name);
}

absl::StatusOr<Leaves> LoadArrays(const std::string& file, absl::string_view prefix,
                                  const std::vector<NamedLeaf>& leaves) {
  HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(file, prefix));
  return FitArrays(arrays, file, prefix, leaves);
}

absl::StatusOr<Leaves> LoadArguments(const Module& module, const Flags& flags) {
  if (flags.inputs.empty()) return RandomArguments(module, flags.seed);
  return LoadArrays(flags.inputs, "arg", ArgumentLeaves(module));
}

absl::StatusOr<Leaves> LoadArguments(const Executable& executable, const Flags& flags) {
  std::vector<NamedLeaf> leaves;
  for (const ExecutableLayout::Port& port : executable.layout().arguments)
    leaves.push_back({"the executable's argument", port.shape});
  if (!flags.inputs.empty()) return LoadArrays(flags.inputs, "arg", leaves);
  Random random(flags.seed);
  Leaves arguments;
  for (const NamedLeaf& leaf : leaves)
    arguments.push_back(RandomLiteral(leaf.shape, ValueRange::kModerate, random));
  return arguments;
}

namespace {

// Empty if the path is no folder.
std::vector<std::string> DumpFilesIn(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool is_dumped = entry.path().extension() == ".txt" &&
                           absl::StrContains(entry.path().filename().string(), "module_");
    if (is_dumped) files.push_back(entry.path());
  }
  return files;
}

}  // namespace

absl::Status CheckOutputsAreNoInputs(const Flags& flags) {
  std::vector<std::string> inputs = {flags.module, flags.second_file, flags.inputs, flags.expect};
  inputs.insert(inputs.end(), flags.findings.begin(), flags.findings.end());
  inputs.insert(inputs.end(), flags.known.begin(), flags.known.end());
  absl::c_copy(DumpFilesIn(flags.module), std::back_inserter(inputs));
  absl::c_replace(inputs, std::string("-"), std::string("/dev/stdin"));
  std::vector<std::string> outputs = {flags.output, flags.report, flags.witness, flags.junit};
  absl::c_copy(DumpFilesIn(flags.dump_to), std::back_inserter(outputs));
  // These go beside a finding.
  for (const char* ending : {".inputs.npz", ".arrays.npz"})
    outputs.push_back(std::filesystem::path(flags.output).replace_extension(ending));
  for (const std::string& output : outputs) {
    for (const std::string& input : inputs) {
      std::error_code error;
      if (std::filesystem::is_regular_file(input, error) &&
          std::filesystem::equivalent(input, output, error))
        return Invalid("writing ", output, " would overwrite the input ", input);
    }
  }
  return absl::OkStatus();
}

absl::Status ShowResults(const Leaves& results, const Flags& flags) {
  if (!flags.output.empty()) HLOV_RETURN_IF_ERROR(WriteNpz(flags.output, "out", results));
  Json outputs = Json::array();
  std::string text;
  for (const Literal& result : results) {
    if (result.shape().is_token()) continue;
    const std::string key = absl::StrCat("out", outputs.size());
    const std::string shape = result.shape().ToStringWithoutLayouts();
    outputs.push_back({{"key", key}, {"shape", shape}});
    if (flags.output.empty() && flags.json)
      outputs.back()["value"] = ValueText(result.shape(), {result});
    absl::StrAppend(&text, key, " = ", shape, flags.output.empty() ? " " + Excerpt(result) : "",
                    "\n");
  }
  Print(flags, {{"outputs", outputs}}, text);
  return absl::OkStatus();
}

int Finish(const Flags& flags, const Outcome& outcome) {
  if (!outcome.ok()) {
    PrintError(flags, outcome.status().message());
    return absl::IsInternal(outcome.status()) ? kFault : kBadInput;
  }
  if (std::cout.flush()) return *outcome;
  std::cerr << "hlov: cannot write to standard output\n";
  return kBadInput;
}

int Guarded(absl::FunctionRef<int()> main) {
  try {
    return main();
  } catch (const std::bad_alloc&) {
    std::cerr << "hlov: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "hlov: " << error.what() << '\n';
  }
  return kBadInput;
}

void Print(const Flags& flags, const Json& json, absl::string_view text) {
  if (flags.json) {
    std::cout << json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << '\n';
  } else {
    std::cout << text;
  }
}

void PrintError(const Flags& flags, absl::string_view message) {
  std::cerr << "hlov: " << message << '\n';
  Print(flags, {{"error", std::string(message)}}, "");
}

}  // namespace hlov::cli
