// gen, fuzz, reduce and repro.
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "hlov/cli/io.h"
#include "hlov/core/text/files.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/campaign.h"
#include "hlov/fuzz/generator.h"
#include "hlov/fuzz/reducer.h"
#include "hlov/fuzz/worker.h"

namespace hlov::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

// One line that rewrites itself on a terminal, and a line now and then in a log.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { std::cerr << (terminal_ ? "\r\033[K" : ""); }

  void Show(const std::string& text) {
    const auto now = std::chrono::steady_clock::now();
    if (now - shown_ < std::chrono::milliseconds(terminal_ ? 100 : 10'000)) return;
    shown_ = now;
    std::cerr << (terminal_ ? "\r" + text + "\033[K" : text + "\n");
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

absl::StatusOr<Finding> LoadFinding(const std::string& path) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseFinding(text, path);
}

void PrintCampaign(const Flags& flags, uint64_t seed, const CampaignReport& report) {
  Json verdicts = {{"proved", 0}, {"tested", 0}, {"unknown", 0}, {"refuted", 0}};
  Json steps = Json::object();
  for (const auto& [key, count] : report.verdicts) {
    const std::vector<std::string> parts = absl::StrSplit(key, '/');
    steps[parts[0]][parts[1]][parts[2]] = count;
    verdicts[parts[2]] = verdicts[parts[2]].get<int64_t>() + count;
  }
  std::string text = absl::StrFormat("%d modules in %.1f s with seed %d\nsteps that changed a module:", report.modules, report.seconds, seed);
  for (const auto& [verdict, count] : verdicts.items()) absl::StrAppend(&text, verdict == "proved" ? " " : ", ", count.dump(), " ", verdict);
  for (const auto& [reason, count] : report.skipped) absl::StrAppend(&text, "\nskipped ", count, ": ", reason);
  absl::StrAppend(&text, "\n", report.findings.size(), report.findings.size() == 1 ? " finding\n" : " findings\n");
  Json files = Json::array();
  for (const auto& [file, failure] : report.findings) {
    files.push_back({{"file", file.string()}, {"culprit", failure.culprit}, {"property", failure.property}});
    absl::StrAppend(&text, "  ", file.string(), ": ", failure.seen.substr(0, failure.seen.find('\n')), "\n");
  }
  Print(flags, {{"seed", seed}, {"modules", report.modules}, {"seconds", report.seconds}, {"findings", report.findings.size()},
                {"files", files}, {"skipped", report.skipped}, {"verdicts", verdicts}, {"steps", steps}}, text);
}

// The text of the reduced file.
absl::StatusOr<std::string> ReducedText(const Flags& flags, const std::string& text) {
  ProgressLine line;
  const ReduceProgress progress = [&](int64_t instructions) { line.Show(absl::StrCat(instructions, " instructions")); };
  if (flags.test.empty()) {
    const absl::StatusOr<Finding> finding = ParseFinding(text, flags.module);
    if (!finding.ok()) return Invalid(finding.status().message(), "\nTo reduce any other module, give --test.");
    HLOV_ASSIGN_OR_RETURN(const Finding reduced, ReduceFinding(*finding, {}, progress));
    return FindingText(reduced);
  }
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, flags.module));
  const std::string name = flags.module == "-" ? "module.hlo" : std::filesystem::path(flags.module).filename().string();
  HLOV_ASSIGN_OR_RETURN(const Module reduced, ReduceAgainstCommand(std::move(module), name, flags.test, progress));
  return ModuleText(reduced);
}

}  // namespace

Outcome Gen(const Flags& flags) {
  HLOV_RETURN_IF_ERROR(MakeDirectories(flags.out));
  for (int64_t number = 0; number < flags.count; ++number) {
    HLOV_RETURN_IF_ERROR(WriteFile(std::filesystem::path(flags.out) / absl::StrFormat("%d-%06d.hlo", flags.seed, number),
                                   ModuleText(GenerateModule(ModuleSeed(flags.seed, number)))));
  }
  Print(flags, {{"modules", flags.count}, {"out", flags.out}}, absl::StrCat("wrote ", flags.count, " modules to ", flags.out, "\n"));
  return kFine;
}

Outcome Fuzz(const Flags& flags) {
  constexpr double kDefaultSeconds = 60;
  CampaignOptions options{.seed = flags.campaign_seed.value_or(std::random_device()()),
                          .seconds = flags.seconds == 0 && flags.count == 0 ? kDefaultSeconds : flags.seconds,
                          .modules = flags.count,
                          .jobs = flags.jobs == 0 ? AvailableCores() : flags.jobs};
  if (!flags.out.empty()) options.out = flags.out;
  const std::pair<std::string, std::string> shard = absl::StrSplit(flags.shard, absl::MaxSplits('/', 1));
  if (!absl::SimpleAtoi(shard.first, &options.shard) || !absl::SimpleAtoi(shard.second, &options.shards) || options.shard < 0 ||
      options.shard >= options.shards || options.shards > std::numeric_limits<int32_t>::max()) {
    return Invalid("--shard must be I/N with 0 <= I < N, not ", flags.shard);
  }
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  absl::StatusOr<CampaignReport> report;
  {
    ProgressLine line;
    options.progress = [&](const CampaignReport& so_far) {
      line.Show(absl::StrFormat("%.0f s: %d modules, %d findings", so_far.seconds, so_far.modules, so_far.findings.size()));
      return interrupted == 0;
    };
    report = RunCampaign(options);
  }
  HLOV_RETURN_IF_ERROR(report.status());
  PrintCampaign(flags, options.seed, *report);
  return report->findings.empty() ? kFine : kFault;
}

Outcome Reduce(const Flags& flags) {
  std::string output = flags.output;
  if (output.empty()) output = std::filesystem::path(flags.module == "-" ? "module" : flags.module).replace_extension(".reduced.hlo");
  HLOV_ASSIGN_OR_RETURN(const std::string original, ReadFile(flags.module));
  HLOV_ASSIGN_OR_RETURN(const std::string reduced, ReducedText(flags, original));
  HLOV_RETURN_IF_ERROR(WriteFile(output, reduced));
  const int64_t before = ParseModule(original)->instruction_count();
  const int64_t after = ParseModule(reduced)->instruction_count();
  Print(flags, {{"file", output}, {"instructions_before", before}, {"instructions", after}},
        absl::StrCat(output, ": ", after, " instructions, from ", before, "\n"));
  return kFine;
}

Outcome Repro(const Flags& flags) {
  Worker worker({});
  Json replays = Json::array();
  std::string text;
  ExitCode code = kFine;
  for (const std::string& path : flags.findings) {
    HLOV_ASSIGN_OR_RETURN(const Finding finding, LoadFinding(path));
    const absl::StatusOr<TrialResult> result = worker.Run(finding.trial);
    HLOV_RETURN_IF_ERROR(Prefixed(result.status(), path, ": "));
    replays.push_back({{"file", path}, {"reproduced", result->failure.has_value()}});
    if (const std::optional<Failure>& failure = result->failure) {
      replays.back().update({{"culprit", failure->culprit}, {"property", failure->property}, {"reason", failure->seen}});
      absl::StrAppend(&text, path, ": ", failure->culprit, " fails ", failure->property, ": ", failure->seen, "\n");
      code = kFault;
    } else {
      absl::StrAppend(&text, path, ": ", result->skipped.empty() ? "no fault" : "undecided: " + result->skipped, "\n");
      if (!result->skipped.empty() && code == kFine) code = kUndecided;
    }
  }
  Print(flags, {{"findings", replays}}, text);
  return code;
}

}  // namespace hlov::cli
