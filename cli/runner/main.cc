// hlov-run: runs what `hlov compile` wrote, on a machine that has neither LLVM nor Z3.
#include <CLI/CLI.hpp>
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/io.h"
#include "hlov/core/runtime/cuda/device.h"
#include "hlov/core/runtime/timing.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov::cli {
namespace {

struct RunnerFlags {
  std::string executable;
  // If empty, what it was compiled for.
  std::string backend;
  ArgumentSource arguments;
  std::string output;
  std::string expect;
  double tolerance = 0;
  bool forbids_fallbacks = false;
  bool bench = false;
  bool lists_libraries = false;
};

void Declare(CLI::App& app, RunnerFlags& flags) {
  CLI::Option* executable = app.add_option("executable", flags.executable, "The file");
  app.add_option("--backend", flags.backend, "What it was compiled for, unless given")
      ->check(CLI::IsMember({"cpu", "gpu", "gpu-sim"}));
  app.add_option("--inputs", flags.arguments.file, "A .npz file with the keys arg0, arg1, ...");
  app.add_option("--seed", flags.arguments.seed,
                 "Decides what rng draws, and the inputs if none are given");
  CLI::Option* output =
      app.add_option("--output", flags.output, "Write a .npz file with the keys out0, out1, ...");
  CLI::Option* expect =
      app.add_option("--expect", flags.expect, "Compare the results of three runs with such a file")
          ->excludes(output);
  app.add_option("--tolerance", flags.tolerance,
                 "How far a float may be off, both relative and absolute")
      ->needs(expect);
  app.add_flag("--no-fallbacks", flags.forbids_fallbacks,
               "Also fail if a GPU's library declines a call, or a graph cannot be captured")
      ->needs(expect);
  app.add_flag("--bench", flags.bench, "Time warm runs")->excludes(output, expect);
  app.add_flag("--libraries", flags.lists_libraries,
               "Say which of NVIDIA's libraries load, and run nothing")
      ->excludes(executable);
}

// Checks several runs in one workspace, since on a GPU only later ones replay graphs.
Outcome Compare(const Executable& executable, const Leaves& arguments, const RunnerFlags& flags,
                const Printer& printer) {
  constexpr int kRuns = 3;
  std::vector<NamedLeaf> leaves;
  for (const ExecutableLayout::Port& port : executable.layout().results)
    leaves.push_back({"the executable's result", port.shape});
  HLOV_ASSIGN_OR_RETURN(const Leaves expected, LoadArrays(flags.expect, "out", leaves));
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, executable.NewWorkspace());
  // Never quite zero, since fast code may lose the sign of a zero.
  const double absolute = std::max(flags.tolerance, std::numeric_limits<double>::min());
  const Tolerance tolerance{.relative = flags.tolerance, .absolute = absolute};
  const uint64_t seed = flags.arguments.seed;
  std::set<std::string> fallbacks;
  std::optional<std::string> difference;
  for (int run = 0; run < kRuns && !difference; ++run) {
    HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
    HLOV_RETURN_IF_ERROR(
        workspace.Execute({.rng_seed = seed, .order_seed = seed + run, .fallbacks = &fallbacks}));
    HLOV_ASSIGN_OR_RETURN(const Leaves results, workspace.Results());
    difference = FindDifference(expected, results, tolerance);
  }

  std::string text;
  if (difference) absl::StrAppend(&text, flags.executable, ": ", *difference, "\n");
  for (const std::string& fallback : fallbacks)
    absl::StrAppend(&text, flags.executable, ": ", fallback, "\n");
  printer.Print({{"difference", difference ? Json(*difference) : Json()}, {"fallbacks", fallbacks}},
                text);
  const bool has_failed = difference || (flags.forbids_fallbacks && !fallbacks.empty());
  return has_failed ? kFault : kFine;
}

Outcome Bench(const Executable& executable, const Leaves& arguments, const Printer& printer) {
  HLOV_ASSIGN_OR_RETURN(const Timing timing, TimeRuns(executable, arguments));
  printer.Print({{"run_ms", timing.median_ms}, {"runs", timing.runs}},
                absl::StrFormat("%.4g ms (median of %d)\n", timing.median_ms, timing.runs));
  return kFine;
}

Outcome ListLibraries(Backend backend, const Printer& printer) {
  HLOV_ASSIGN_OR_RETURN(const gpu::Device* device, gpu::FindDevice(backend));
  Json json = Json::object();
  std::string text;
  for (const auto& [name, state] : gpu::DescribeLibraries(*device)) {
    json[name] = state;
    absl::StrAppend(&text, name, ": ", state, "\n");
  }
  printer.Print(json, text);
  return kFine;
}

Outcome Execute(const RunnerFlags& flags, const Printer& printer) {
  if (flags.lists_libraries)
    return ListLibraries(BackendNamed(flags.backend).value_or(Backend::kGpu), printer);
  if (flags.executable.empty()) return Invalid("executable is required");
  HLOV_RETURN_IF_ERROR(CheckNoInputIsOverwritten(
      {.reads = {flags.executable, flags.arguments.file}, .writes = {flags.output}}));
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        Executable::Load(flags.executable, BackendNamed(flags.backend)));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(executable, flags.arguments));
  if (!flags.expect.empty()) return Compare(executable, arguments, flags, printer);
  if (flags.bench) return Bench(executable, arguments, printer);
  const uint64_t seed = flags.arguments.seed;
  HLOV_ASSIGN_OR_RETURN(const Leaves results,
                        executable.Run(arguments, {.rng_seed = seed, .order_seed = seed}));
  HLOV_RETURN_IF_ERROR(ShowResults(results, flags.output, printer));
  return kFine;
}

int ParseAndRun(int argc, char** argv) {
  RunnerFlags flags;
  Printer printer;
  CLI::App app("Runs an executable that `hlov compile` wrote.", "hlov-run");
  app.footer(
      "Exit codes: 0 fine, 1 a wrong result or a fault on the device, 2 bad input or usage.");
  Declare(app, flags);
  app.add_flag("--json", printer.prints_json, "Print one JSON object");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const int code = app.exit(error);
    return code == 0 ? kFine : kBadInput;
  }
  return printer.Finish(Execute(flags, printer));
}

}  // namespace
}  // namespace hlov::cli

int main(int argc, char** argv) {
  return hlov::cli::CatchExceptions([&] { return hlov::cli::ParseAndRun(argc, argv); });
}
