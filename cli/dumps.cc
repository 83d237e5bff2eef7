#include "hlov/cli/dumps.h"

#include <absl/strings/match.h>

#include "hlov/cli/io.h"
#include "hlov/core/text/npz.h"

namespace hlov::cli {

absl::StatusOr<std::vector<ChosenModule>> ChooseModules(const std::string& folder,
                                                        const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(std::vector<DumpedModule> dumps, ListDump(folder));
  std::vector<ChosenModule> chosen;
  for (DumpedModule& dump : dumps) {
    if (absl::StrContains(dump.name, flags.only)) chosen.push_back({std::move(dump)});
  }
  if (chosen.empty()) return Invalid(folder, " has no module whose name holds '", flags.only, "'");
  if (flags.inputs.empty()) return chosen;

  HLOV_ASSIGN_OR_RETURN(const Leaves arrays, ReadNpz(flags.inputs, "arg"));
  bool fits_one = false;
  absl::Status misfit;
  for (ChosenModule& each : chosen) {
    const absl::StatusOr<Module> module = LoadModule(each.dump.files[0].path);
    const absl::StatusOr<Leaves> inputs =
        module.ok() ? FitArrays(arrays, flags.inputs, "arg", ArgumentLeaves(*module))
                    : module.status();
    if (inputs.ok()) each.inputs = *inputs;
    fits_one |= inputs.ok();
    // A program's own module usually comes after the helpers that JAX compiles for it.
    misfit = Prefixed(inputs.status(), "the inputs fit no module; for ", each.dump.name, ", ");
  }
  if (!fits_one) return misfit;
  return chosen;
}

}  // namespace hlov::cli
