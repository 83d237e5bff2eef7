#include "hlov/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "hlov/cli/command.h"

namespace hlov::cli {
namespace {

// In the order of the help.
std::vector<Command> AllCommands(const std::vector<Pass>& own_passes) {
  return {RunCommand(),          OptCommand(own_passes), CompileCommand(), BenchCommand(),
          OpsCommand(),          CheckCommand(),         DumpCommand(),    ProveCommand(),
          ProveBuffersCommand(), GenCommand(),           FuzzCommand(),    MergeCommand(),
          ReduceCommand(),       ReproCommand()};
}

int ParseAndRun(int argc, char** argv, std::vector<Pass> own_passes) {
  Context context{.own_passes = std::move(own_passes)};
  const std::vector<Command> commands = AllCommands(context.own_passes);

  CLI::App app(
      "hlov compiles XLA's HLO, checks each step of the compilation, and fuzzes the compiler.",
      "hlov");
  app.require_subcommand(1);
  app.set_version_flag("--version", HLOV_VERSION);
  app.footer("Exit codes: 0 fine, 1 a fault was found, 2 bad input or usage, 3 undecided.");
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.help.name, command.help.summary);
    subcommand->footer(command.help.details);
    FlagSet flags(*subcommand);
    flags.AddSwitch("--json", context.printer.prints_json, "Print one JSON object");
    command.declare_flags(flags);
  }

  char** const separator = std::find(argv, argv + argc, absl::string_view("--"));
  if (argc > 1 && absl::string_view(argv[1]) == "check" && separator != argv + argc) {
    context.program.assign(separator + 1, argv + argc);
    argc = static_cast<int>(separator - argv);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const bool is_help_or_version = error.get_exit_code() == 0;
    if (is_help_or_version) return app.exit(error);
    context.printer.PrintError(absl::StrCat(error.what(), "\nRun with --help for usage."));
    return kBadInput;
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.help.name)) return context.printer.Finish(command.run(context));
  }
  HLOV_UNREACHABLE();
}

}  // namespace

int Main(int argc, char** argv, std::vector<Pass> own_passes) {
  return CatchExceptions([&] { return ParseAndRun(argc, argv, std::move(own_passes)); });
}

}  // namespace hlov::cli
