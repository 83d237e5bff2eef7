#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov::cli {
namespace {

struct RunFlags {
  bool interprets() const { return backend == "interpreter"; }

  std::string file;
  // If empty, the CPU, or what an executable was compiled for.
  std::string backend;
  ArgumentSource arguments;
  std::string output;
  int64_t max_steps = 1'000'000'000;
  int64_t max_memory = 0;
  CodeOptions code;
};

void Declare(FlagSet& set, RunFlags& flags) {
  AddModule(set, flags.file);
  set.Add("--backend", flags.backend, "What runs it; cpu unless given")
      .OneOf({"cpu", "gpu", "gpu-sim", "interpreter"});
  AddArgumentFlags(set, flags.arguments);
  set.Add("--output", flags.output, "Write a .npz file with the keys out0, out1, ...");
  set.Add("--max-steps", flags.max_steps, "Stop the interpreter after this many steps")
      .Positive()
      .ShowsDefault();
  AddMaxMemory(set, flags.max_memory);
  AddCodeFlags(set, flags.code);
}

RunOptions RunOptionsFor(const RunFlags& flags) {
  const uint64_t seed = flags.arguments.seed;
  return {.rng_seed = seed, .order_seed = seed, .max_bytes = flags.max_memory};
}

absl::StatusOr<Leaves> RunModule(const std::string& text, const RunFlags& flags) {
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, SourceName(flags.file)));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(module, flags.arguments));
  if (flags.interprets()) {
    HLOV_ASSIGN_OR_RETURN(Interpretation run, Interpret(module, arguments,
                                                        {.max_steps = flags.max_steps,
                                                         .rng_seed = flags.arguments.seed}));
    return std::move(run.results);
  }
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        Compile(std::move(module), CompileOptionsFor(flags.backend, flags.code)));
  return executable.Run(arguments, RunOptionsFor(flags));
}

absl::StatusOr<Leaves> RunExecutable(const std::string& bytes, const RunFlags& flags) {
  if (flags.interprets())
    return Invalid(flags.file, " is an executable, and the interpreter needs HLO text");
  absl::StatusOr<CompiledModule> compiled = Deserialize(bytes);
  HLOV_RETURN_IF_ERROR(Prefixed(compiled.status(), flags.file, ": "));
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        Executable::Create(*std::move(compiled), BackendNamed(flags.backend)));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(executable, flags.arguments));
  return executable.Run(arguments, RunOptionsFor(flags));
}

Outcome Execute(const RunFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(CheckNoInputIsOverwritten(
      {.reads = {flags.file, flags.arguments.file}, .writes = {flags.output}}));
  HLOV_ASSIGN_OR_RETURN(const std::string contents, ReadFile(flags.file));
  const auto run = LooksLikeExecutable(contents) ? RunExecutable : RunModule;
  HLOV_ASSIGN_OR_RETURN(const Leaves results, run(contents, flags));
  HLOV_RETURN_IF_ERROR(ShowResults(results, flags.output, context.printer));
  return kFine;
}

}  // namespace

Command RunCommand() {
  return MakeCommand(
      {.name = "run",
       .summary = "Run a module, or an executable that `hlov compile` wrote",
       .details =
           "Inputs and outputs have one key for each array, depth first through tuples, "
           "with logical shapes. If the header asks for several devices, each array has a row "
           "for each.\n"
           "Example: hlov run m.hlo --inputs in.npz --output out.npz"},
      Declare, Execute);
}

}  // namespace hlov::cli
