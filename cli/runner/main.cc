// hlov-run: runs what `hlov compile` wrote, on a machine that has neither LLVM nor Z3.
#include <CLI/CLI.hpp>
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/io.h"
#include "hlov/core/runtime/timing.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov::cli {
namespace {

// Checks several runs in one workspace, since on a GPU only later ones replay graphs.
Outcome Compare(const Executable& executable, const Leaves& arguments, const Flags& flags) {
  constexpr int kRuns = 3;
  std::vector<NamedLeaf> leaves;
  for (const ExecutableLayout::Port& port : executable.layout().results)
    leaves.push_back({"the executable's result", port.shape});
  HLOV_ASSIGN_OR_RETURN(const Leaves expected, LoadArrays(flags.expect, "out", leaves));
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, executable.NewWorkspace());
  // Fast code may lose the sign of a zero.
  const Tolerance tolerance{flags.tolerance,
                            std::max(flags.tolerance, std::numeric_limits<double>::min())};
  std::optional<std::string> difference;
  for (int run = 0; run < kRuns && !difference; ++run) {
    HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
    HLOV_RETURN_IF_ERROR(
        workspace.Execute({.rng_seed = flags.seed, .order_seed = flags.seed + run}));
    HLOV_ASSIGN_OR_RETURN(const Leaves results, workspace.Results());
    difference = FindDifference(expected, results, tolerance);
  }
  Print(flags, {{"difference", difference ? Json(*difference) : Json()}},
        difference ? absl::StrCat(flags.module, ": ", *difference, "\n") : "");
  return difference ? kFault : kFine;
}

Outcome RunExecutable(const Flags& flags, bool bench) {
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        Executable::Load(flags.module, BackendNamed(flags.backend)));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(executable, flags));
  if (!flags.expect.empty()) return Compare(executable, arguments, flags);
  if (bench) {
    HLOV_ASSIGN_OR_RETURN(const Timing timing, TimeRuns(executable, arguments));
    Print(flags, {{"run_ms", timing.median_ms}, {"runs", timing.runs}},
          absl::StrFormat("%.4g ms (median of %d)\n", timing.median_ms, timing.runs));
    return kFine;
  }
  HLOV_ASSIGN_OR_RETURN(
      const Leaves results,
      executable.Run(arguments, {.rng_seed = flags.seed, .order_seed = flags.seed}));
  HLOV_RETURN_IF_ERROR(ShowResults(results, flags));
  return kFine;
}

int RunnerMain(int argc, char** argv) {
  Flags flags;
  bool bench = false;
  CLI::App app("Runs an executable that `hlov compile` wrote.", "hlov-run");
  app.footer(
      "Exit codes: 0 fine, 1 a wrong result or a fault on the device, 2 bad input or usage.");
  app.add_option("executable", flags.module, "The file")->required();
  app.add_option("--backend", flags.backend, "What it was compiled for, unless given")
      ->check(CLI::IsMember({"cpu", "gpu", "gpu-sim"}));
  app.add_option("--inputs", flags.inputs, "A .npz file with the keys arg0, arg1, ...");
  app.add_option("--seed", flags.seed, "Decides what rng draws, and the inputs if none are given");
  CLI::Option* output =
      app.add_option("--output", flags.output, "Write a .npz file with the keys out0, out1, ...");
  CLI::Option* expect =
      app.add_option("--expect", flags.expect, "Compare the results of three runs with such a file")
          ->excludes(output);
  app.add_option("--tolerance", flags.tolerance,
                 "How far a float may be off, both relative and absolute")
      ->needs(expect);
  app.add_flag("--bench", bench, "Time warm runs")->excludes(output, expect);
  app.add_flag("--json", flags.json, "Print one JSON object");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kFine : kBadInput;
  }
  if (const absl::Status apart = CheckOutputsAreNoInputs(flags); !apart.ok())
    return Finish(flags, apart);
  return Finish(flags, RunExecutable(flags, bench));
}

}  // namespace
}  // namespace hlov::cli

int main(int argc, char** argv) {
  return hlov::cli::Guarded([&] { return hlov::cli::RunnerMain(argc, argv); });
}
