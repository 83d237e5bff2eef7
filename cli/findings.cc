#include "hlov/cli/findings.h"

#include "hlov/cli/io.h"
#include "hlov/compiler/compile.h"
#include "hlov/core/base/files.h"
#include "hlov/fuzz/trial/command_pass.h"
#include "hlov/fuzz/xla/dump_finding.h"

namespace hlov::cli {
namespace {

bool IsFindingFile(const std::filesystem::path& file) {
  return file.extension() == ".hlo" && LoadFinding(file).ok();
}

absl::StatusOr<Finding> LoadDump(const std::string& folder, const DumpSelection& selection) {
  HLOV_ASSIGN_OR_RETURN(std::vector<ChosenModule> chosen, ChooseModules(folder, selection));
  if (!selection.inputs_file.empty())
    std::erase_if(chosen, [](const ChosenModule& module) { return !module.inputs; });
  if (chosen.size() > 1) {
    return Invalid(folder, " has ", chosen.size(), " such modules, from ", chosen.front().dump.name,
                   " to ", chosen.back().dump.name, "; pick one with --only");
  }
  if (!chosen[0].inputs) {
    HLOV_ASSIGN_OR_RETURN(chosen[0].inputs, LoadKeptInputs(chosen[0].dump));
  }
  return FindingFromDump(chosen[0].dump, chosen[0].inputs);
}

}  // namespace

void AddDumpSelection(FlagSet& set, DumpSelection& selection) {
  set.Add("--inputs", selection.inputs_file,
          "For a dump, the arguments on which XLA is wrong, as a .npz file; drawn unless given");
  set.Add("--only", selection.name_part, "In a dump, the module whose name holds this text");
}

void AddPassCommand(FlagSet& set, std::string& shell_command) {
  set.Add("--pass-command", shell_command,
          "The pass to try is this shell command, from HLO on its standard input to HLO on its "
          "standard output");
}

std::vector<Pass> ExtraPasses(const Context& context, const std::string& pass_command) {
  std::vector<Pass> passes = context.own_passes;
  if (!pass_command.empty()) passes.push_back(CommandPass(pass_command));
  return passes;
}

bool IsDump(const std::string& path) {
  if (!IsFolder(path) || !ListDump(path).ok()) return false;
  const absl::StatusOr<std::vector<std::filesystem::path>> files = ListFiles(path);
  return !files.ok() || absl::c_none_of(*files, IsFindingFile);
}

absl::StatusOr<std::vector<std::string>> ListFindings(const std::vector<std::string>& paths) {
  std::vector<std::string> findings;
  for (const std::string& path : paths) {
    if (!IsFolder(path) || IsDump(path)) {
      findings.push_back(path);
      continue;
    }
    HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files, ListFiles(path));
    for (const std::filesystem::path& file : files) {
      if (file.extension() == ".hlo") findings.push_back(file);
    }
  }
  return findings;
}

absl::StatusOr<Finding> LoadFinding(const std::string& path) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseFinding(text, path);
}

absl::StatusOr<Finding> LoadFindingOrDump(const std::string& path, const DumpSelection& selection) {
  if (IsDump(path)) return LoadDump(path, selection);
  if (!selection.inputs_file.empty() || !selection.name_part.empty())
    return Invalid(path, " is no dump, and --inputs and --only are for dumps");
  return LoadFinding(path);
}

absl::Status CheckPassesExist(const Finding& finding, const std::vector<Pass>& extra_passes,
                              const std::string& pass_command) {
  if (!pass_command.empty()) {
    HLOV_RETURN_IF_ERROR(CheckCommandStarts(pass_command));
  } else if (absl::c_linear_search(finding.trial.passes, kCommandPassName)) {
    // A finding is data, so it names no command for hlov to run.
    return Invalid("this finding is about an outside program; name that again with --pass-command");
  }
  return PipelineOf(finding.trial.passes, /*options=*/{}, extra_passes).status();
}

}  // namespace hlov::cli
