// A subcommand is a file in commands/, with a struct for its flags, a function that declares them
// and one that does the work. To add one, declare it below and list it in command_line.cc.
#pragma once

#include <functional>
#include <memory>

#include "hlov/cli/flag_set.h"
#include "hlov/cli/printer.h"
#include "hlov/passes/pass.h"

namespace hlov::cli {

// What a command gets besides its flags.
struct Context {
  Printer printer;
  // Those of a user's program that calls Main.
  std::vector<Pass> own_passes;
  // The words after `check ... --`.
  std::vector<std::string> program;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  // After the list of flags.
  std::string details;
};

struct Command {
  CommandHelp help;
  std::function<void(FlagSet&)> declare_flags;
  // Prints the result. The caller prints an error.
  std::function<Outcome(const Context&)> run;
};

template <typename Flags>
Command MakeCommand(CommandHelp help, void (*declare)(FlagSet&, Flags&),
                    Outcome (*run)(const Flags&, const Context&)) {
  const auto flags = std::make_shared<Flags>();
  return {.help = std::move(help),
          .declare_flags = [=](FlagSet& set) { declare(set, *flags); },
          .run = [=](const Context& context) { return run(*flags, context); }};
}

Command RunCommand();
Command OptCommand(const std::vector<Pass>& own_passes);
Command CompileCommand();
Command BenchCommand();
Command OpsCommand();
Command CheckCommand();
Command DumpCommand();
Command ProveCommand();
Command ProveBuffersCommand();
Command GenCommand();
Command FuzzCommand();
Command MergeCommand();
Command ReduceCommand();
Command ReproCommand();

}  // namespace hlov::cli
