#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/core/base/files.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/campaign/campaign.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/trial/gpu_cases.h"

namespace hlov::cli {
namespace {

struct GenFlags {
  uint64_t seed = 0;
  int64_t count = 0;
  std::string out;
  int64_t devices = 1;
  // If empty, only the modules are written.
  std::string target;
};

void Declare(FlagSet& set, GenFlags& flags) {
  set.Add("--seed", flags.seed, "The same seed gives the same files").ShowsDefault();
  set.Add("--count", flags.count, "How many to write").NonNegative().Required();
  set.Add("--out", flags.out, "The folder for them").Required();
  set.Add("--devices", flags.devices, "For how many, with collectives").Positive();
  set.Add("--target", flags.target,
          "Write test cases for hlov-run: also an executable, inputs and the interpreter's "
          "results. Takes only modules that need no host and have one right result")
      .OneOf({"gpu", "gpu-sim"});
}

Outcome Execute(const GenFlags& flags, const Context& context) {
  if (flags.devices > 1 && !flags.target.empty())
    return Invalid("only the CPU back end runs several devices");
  if (flags.devices > kMaxGeneratedDevices)
    return Invalid("--devices can be at most ", kMaxGeneratedDevices);
  HLOV_RETURN_IF_ERROR(MakeDirectories(flags.out));
  int64_t number = 0;
  int64_t written = 0;
  while (written < flags.count) {
    const std::string stem =
        std::filesystem::path(flags.out) / absl::StrFormat("%d-%06d", flags.seed, number);
    const uint64_t seed = ModuleSeed(flags.seed, number);
    ++number;
    if (!flags.target.empty()) {
      HLOV_ASSIGN_OR_RETURN(const bool makes_a_test_case,
                            WriteGpuCase(seed, BackendOrCpu(flags.target), stem));
      if (!makes_a_test_case) continue;
    }
    const Module module = GenerateModule(seed, {.devices = flags.devices});
    HLOV_RETURN_IF_ERROR(WriteFile(stem + ".hlo", ModuleText(module)));
    ++written;
  }
  context.printer.Print({{"modules", flags.count}, {"out", flags.out}},
                        absl::StrCat("wrote ", flags.count, " modules to ", flags.out, "\n"));
  return kFine;
}

}  // namespace

Command GenCommand() {
  return MakeCommand(
      {.name = "gen",
       .summary = "Write random modules",
       .details = "These are the modules that `hlov fuzz` tries with the same seed."},
      Declare, Execute);
}

}  // namespace hlov::cli
