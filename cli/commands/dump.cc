#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/dumps.h"
#include "hlov/core/base/files.h"
#include "hlov/oracles/xla/xla_runner.h"

namespace hlov::cli {
namespace {

struct DumpFlags {
  std::string module;
  std::string output;
  std::string target = "xla";
};

void Declare(FlagSet& set, DumpFlags& flags) {
  set.Add("module", flags.module, "A file of HLO text").Required();
  set.Add("-o,--output", flags.output, "A new or empty folder").Required();
  set.Add("--target", flags.target, "Which of XLA's compilers")
      .OneOf({"xla", "xla-gpu"})
      .ShowsDefault();
}

Outcome Execute(const DumpFlags& flags, const Context& context) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.module));
  HLOV_ASSIGN_OR_RETURN(const std::filesystem::path folder, PrepareDumpFolder(flags.output));
  XlaRunner xla(flags.target == "xla" ? XlaPlatform::kCpu : XlaPlatform::kGpu);
  HLOV_RETURN_IF_ERROR(xla.Compile(text, /*flags=*/{}, folder));
  context.printer.Print({{"out", flags.output}, {"version", xla.version()}},
                        absl::StrCat(xla.version(), " has dumped to ", flags.output, "\n"));
  return kFine;
}

}  // namespace

Command DumpCommand() {
  return MakeCommand(
      {.name = "dump",
       .summary = "Have XLA compile a module and dump each pass, for `hlov check`",
       .details = "XLA runs in the Python that HLOV_XLA_PYTHON or HLOV_XLA_GPU_PYTHON names."},
      Declare, Execute);
}

}  // namespace hlov::cli
