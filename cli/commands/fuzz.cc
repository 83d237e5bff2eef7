#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include <iostream>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/cli/findings.h"
#include "hlov/cli/interrupt.h"
#include "hlov/cli/report/campaign_output.h"
#include "hlov/cli/report/progress_line.h"
#include "hlov/fuzz/campaign/campaign.h"
#include "hlov/fuzz/generate/generator.h"

namespace hlov::cli {
namespace {

constexpr double kDefaultSeconds = 60;

struct FuzzFlags {
  // These two are zero unless given.
  double seconds = 0;
  int64_t count = 0;
  std::optional<uint64_t> seed;
  int jobs = 0;
  std::string target = "self";
  std::string backend;
  int64_t devices = 1;
  std::vector<std::string> passes;
  std::vector<std::string> known;
  std::string corpus;
  std::string shard = "0/1";
  std::string out;
  std::string junit;
  std::string report;
  std::string pass_command;
};

void Declare(FlagSet& set, FuzzFlags& flags) {
  AddTime(set, flags.seconds,
          "How long to go on, such as 30s, 10m or 2h; 60s unless --count is given");
  set.Add("--count", flags.count, "Stop after this many modules").Positive();
  set.Add("--seed", flags.seed, "A new one each time unless given");
  AddJobs(set, flags.jobs, "Worker processes");
  set.Add(
         "--target", flags.target,
         "self: hlov's compiler. prover: its prover, on mutated steps. xla: real XLA, in the "
         "Python that HLOV_XLA_PYTHON names. xla-gpu: its compiler for a GPU, which needs none, in "
         "that of HLOV_XLA_GPU_PYTHON")
      .OneOf({"self", "prover", "xla", "xla-gpu"});
  set.Add("--devices", flags.devices,
          "Generate modules for this many, with collectives or shardings")
      .Positive();
  set.Add("--backend", flags.backend, "The back end to try; cpu unless given")
      .OneOf({"cpu", "gpu-sim"});
  set.Add("--passes", flags.passes, "Try only these passes, separated by commas").CommaSeparated();
  set.Add("--known", flags.known,
          "Reduced findings, or folders of them. Failures like those are only counted");
  set.Add("--corpus", flags.corpus, "Also try mutants of the modules in this folder");
  set.Add("--shard", flags.shard,
          "I/N: try only the Ith of every N modules of the seed, counting from 0");
  set.Add("--out", flags.out, "The folder for findings; ./findings unless given");
  AddJunit(set, flags.junit);
  AddReport(set, flags.report);
  AddPassCommand(set, flags.pass_command);
}

absl::StatusOr<std::map<std::string, Finding>> LoadKnown(const std::vector<std::string>& paths) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFindings(paths));
  std::map<std::string, Finding> known;
  for (const std::string& file : files) {
    HLOV_ASSIGN_OR_RETURN(known[file], LoadFinding(file));
  }
  return known;
}

absl::StatusOr<std::vector<Module>> LoadAndDescribeCorpus(const std::string& folder) {
  std::vector<std::string> unfit;
  HLOV_ASSIGN_OR_RETURN(std::vector<Module> corpus, LoadCorpus(folder, unfit));
  std::cerr << "the corpus has " << corpus.size() << " modules\n";
  if (!unfit.empty())
    std::cerr << unfit.size() << " files were left out; the first gives " << unfit[0] << '\n';
  return corpus;
}

struct Shard {
  int64_t index = 0;
  int32_t count = 1;
};

absl::StatusOr<Shard> ParseShard(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  Shard shard;
  const bool are_numbers =
      absl::SimpleAtoi(parts.first, &shard.index) && absl::SimpleAtoi(parts.second, &shard.count);
  if (!are_numbers || shard.index < 0 || shard.index >= shard.count)
    return Invalid("--shard must be I/N with 0 <= I < N, not ", text);
  return shard;
}

absl::StatusOr<CampaignOptions> CampaignOptionsFor(const FuzzFlags& flags, const Context& context) {
  CampaignOptions options{.seed = flags.seed,
                          .backend = BackendOrCpu(flags.backend),
                          .devices = flags.devices,
                          .passes = flags.passes,
                          .pass_command = flags.pass_command,
                          .seconds = flags.seconds,
                          .modules = flags.count,
                          .jobs = flags.jobs};
  if (flags.seconds == 0 && flags.count == 0) options.seconds = kDefaultSeconds;
  if (!flags.out.empty()) options.out = flags.out;
  options.trials.own_passes = ExtraPasses(context, flags.pass_command);
  // A user who brings passes wants those tried, and not hlov's.
  if (flags.passes.empty()) {
    for (const Pass& pass : options.trials.own_passes) options.passes.push_back(pass.name);
  }
  HLOV_ASSIGN_OR_RETURN(options.target, FuzzTargetNamed(flags.target));
  if (IsXla(options.target) && (!options.passes.empty() || !flags.backend.empty()))
    return Invalid("--target ", flags.target, " runs XLA's own passes and back end");
  if (flags.devices > 1 && flags.backend == "gpu-sim")
    return Invalid("only the CPU back end runs several devices");
  if (flags.devices > kMaxGeneratedDevices)
    return Invalid("--devices can be at most ", kMaxGeneratedDevices);
  HLOV_ASSIGN_OR_RETURN(options.known, LoadKnown(flags.known));
  if (!flags.corpus.empty()) {
    HLOV_ASSIGN_OR_RETURN(options.corpus, LoadAndDescribeCorpus(flags.corpus));
  }
  HLOV_ASSIGN_OR_RETURN(const Shard shard, ParseShard(flags.shard));
  options.shard = shard.index;
  options.shards = shard.count;
  return options;
}

absl::StatusOr<CampaignReport> RunShowingProgress(CampaignOptions options) {
  CatchInterrupts();
  ProgressLine line;
  options.progress = [&](const CampaignReport& report) {
    line.Show(absl::StrFormat("%.0f s: %d modules, %d findings", report.seconds, report.modules,
                              report.findings()));
    return !WasInterrupted();
  };
  return RunCampaign(options);
}

Outcome Execute(const FuzzFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = flags.known, .writes = {flags.report, flags.junit}}));
  HLOV_ASSIGN_OR_RETURN(CampaignOptions options, CampaignOptionsFor(flags, context));
  const CampaignPaths paths{.findings = options.out, .junit = flags.junit, .page = flags.report};
  HLOV_ASSIGN_OR_RETURN(const CampaignReport report, RunShowingProgress(std::move(options)));
  return ReportCampaign(report, paths, {{"seed", report.seed}},
                        absl::StrCat("seed ", report.seed, ": "), context.printer);
}

}  // namespace

Command FuzzCommand() {
  return MakeCommand(
      {.name = "fuzz",
       .summary = "Generate modules, compile them and check every step",
       .details = "Each failure becomes a file that `hlov reduce` shrinks and `hlov repro` "
                  "replays. Exits 1 if there was one.\n"
                  "After an interrupt or a kill, the same command goes on where the campaign "
                  "stopped."},
      Declare, Execute);
}

}  // namespace hlov::cli
