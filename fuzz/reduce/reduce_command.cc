// Reduces a module against a user's shell command.
#include <absl/strings/match.h>

#include "hlov/core/base/files.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/reduce/reducer.h"

namespace hlov {
namespace {

// A candidate may loop for ever where the original ended.
constexpr std::chrono::seconds kLeastTime(10);
constexpr int kTimesAsLong = 10;

// The script gets the caller's folder as $0 and the candidate as $1. As arguments, those paths are
// never read as code.
std::string ScriptFor(const std::string& command, const std::string& file_name) {
  std::string script = command;
  // A program named from the caller's folder must still be found from the new one.
  const std::filesystem::path program = command.substr(0, command.find(' '));
  std::error_code error;
  if (program.is_relative() && std::filesystem::is_regular_file(program, error))
    script = "\"$0\"/" + script;
  if (!absl::StrContains(command, "$1") && !absl::StrContains(command, file_name))
    script += " \"$1\"";
  return script;
}

}  // namespace

absl::StatusOr<Module> ReduceAgainstCommand(Module module, const std::string& file_name,
                                            const std::string& command,
                                            const ReduceProgress& progress) {
  HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
  const std::filesystem::path candidate = *folder / file_name;
  std::error_code error;
  const std::vector<std::string> words = {"/bin/sh", "-c", ScriptFor(command, file_name),
                                          std::filesystem::current_path(error), candidate};
  // None for the first run.
  std::chrono::milliseconds time_limit(0);
  // After the first error of the machine, nothing more counts as failing.
  absl::Status status;
  const auto fails = [&](const Specimen& specimen) {
    const std::string text = ModuleText(specimen.module);
    status.Update(WriteFile(candidate, text));
    const absl::StatusOr<ProgramOutput> test = RunProgram(words, /*input=*/"", *folder, time_limit);
    status.Update(test.status());
    if (!status.ok() || test->code != 0) return false;
    if (progress) progress({.trial = {.module = text}});
    return true;
  };

  Specimen specimen{.module = std::move(module)};
  const auto start = std::chrono::steady_clock::now();
  if (!fails(specimen)) {
    HLOV_RETURN_IF_ERROR(status);
    return Invalid(
        "the command does not exit 0 for the module as given, so there is nothing to reduce");
  }
  const auto taken = std::chrono::steady_clock::now() - start;
  time_limit =
      kLeastTime + kTimesAsLong * std::chrono::duration_cast<std::chrono::milliseconds>(taken);
  specimen = Reduce(std::move(specimen), fails);
  HLOV_RETURN_IF_ERROR(status);
  return std::move(specimen.module);
}

}  // namespace hlov
