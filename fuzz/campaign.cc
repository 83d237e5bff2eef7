#include "hlov/fuzz/campaign.h"

#include <deque>

#include "hlov/core/text/files.h"
#include "hlov/fuzz/generator.h"
#include "hlov/fuzz/worker.h"

namespace hlov {
namespace {

absl::Status Record(const Trial& trial, const absl::StatusOr<TrialResult>& result, const CampaignOptions& options, CampaignReport& report) {
  ++report.modules;
  const std::optional<Failure> failure = result.ok() ? result->failure : Failure{"generator", "error", std::string(result.status().message())};
  if (result.ok()) {
    if (!result->skipped.empty()) ++report.skipped[result->skipped];
    for (const auto& [key, count] : result->verdicts) report.verdicts[key] += count;
  }
  if (!failure) return absl::OkStatus();
  const std::filesystem::path file = options.out / absl::StrCat(failure->culprit, "-", failure->property, "-", trial.seed, ".hlo");
  HLOV_RETURN_IF_ERROR(MakeDirectories(options.out));
  HLOV_RETURN_IF_ERROR(WriteFile(file, FindingText({trial, *failure})));
  report.findings.push_back({file, *failure});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CampaignReport> RunCampaign(const CampaignOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  CampaignReport report;
  std::deque<Worker> workers;
  for (int i = 0; i < options.jobs; ++i) workers.emplace_back(options.trials);
  std::vector<std::optional<Trial>> running(workers.size());
  for (int64_t started = 0;;) {
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    std::vector<Worker*> busy;
    for (size_t i = 0; i < workers.size(); ++i) {
      const bool more = (options.seconds == 0 || report.seconds < options.seconds) && (options.modules == 0 || started < options.modules) &&
                        (options.findings == 0 || report.findings.size() < options.findings);
      if (!running[i] && more) {
        running[i] = GenerateTrial(ModuleSeed(options.seed, options.shard + options.shards * started++));
        HLOV_RETURN_IF_ERROR(workers[i].Start(*running[i]));
      }
      if (running[i]) busy.push_back(&workers[i]);
    }
    if (busy.empty() || !options.progress(report)) return report;
    Worker::WaitForAny(busy);
    for (size_t i = 0; i < workers.size(); ++i) {
      const auto result = running[i] ? workers[i].Poll() : std::nullopt;
      if (!result) continue;
      HLOV_RETURN_IF_ERROR(Record(*running[i], *result, options, report));
      running[i].reset();
    }
  }
}

}  // namespace hlov
