#include "hlov/cli/dumps.h"

#include <absl/strings/match.h>

#include "hlov/cli/io.h"
#include "hlov/core/base/files.h"

namespace hlov::cli {
namespace {

absl::StatusOr<Leaves> AsArgumentsOf(const DumpedModule& dump, const Leaves& arrays,
                                     const std::string& file) {
  HLOV_ASSIGN_OR_RETURN(const Module module, LoadModule(dump.files[0].path));
  return FitArrays(arrays, file, "arg", ArgumentLeaves(module));
}

absl::Status AttachInputs(const std::string& file, std::vector<ChosenModule>& modules) {
  HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(file, "arg"));
  bool fits_any = false;
  // The last is reported, since a program's own module comes after the helpers that JAX compiles
  // for it.
  absl::Status last_misfit;
  for (ChosenModule& module : modules) {
    absl::StatusOr<Leaves> inputs = AsArgumentsOf(module.dump, arrays, file);
    if (inputs.ok()) {
      module.inputs = *std::move(inputs);
      fits_any = true;
    } else {
      last_misfit =
          Prefixed(inputs.status(), "the inputs fit no module; for ", module.dump.name, ", ");
    }
  }
  return fits_any ? absl::OkStatus() : last_misfit;
}

}  // namespace

absl::StatusOr<std::optional<Leaves>> LoadKeptInputs(const DumpedModule& dump) {
  const std::filesystem::path file = dump.files[0].path.parent_path() / (dump.name + ".inputs.npz");
  if (!std::filesystem::exists(file)) return std::nullopt;
  HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(file, "arg"));
  return AsArgumentsOf(dump, arrays, file);
}

absl::StatusOr<std::filesystem::path> PrepareDumpFolder(const std::string& folder) {
  HLOV_RETURN_IF_ERROR(MakeDirectories(folder));
  if (!std::filesystem::is_empty(folder)) return Invalid(folder, " is not empty");
  return std::filesystem::absolute(folder);
}

absl::StatusOr<std::vector<ChosenModule>> ChooseModules(const std::string& folder,
                                                        const DumpSelection& selection) {
  HLOV_ASSIGN_OR_RETURN(std::vector<DumpedModule> dumps, ListDump(folder));
  std::vector<ChosenModule> chosen;
  for (DumpedModule& dump : dumps) {
    if (absl::StrContains(dump.name, selection.name_part))
      chosen.push_back({.dump = std::move(dump)});
  }
  if (chosen.empty())
    return Invalid(folder, " has no module whose name holds '", selection.name_part, "'");
  if (!selection.inputs_file.empty())
    HLOV_RETURN_IF_ERROR(AttachInputs(selection.inputs_file, chosen));
  return chosen;
}

}  // namespace hlov::cli
