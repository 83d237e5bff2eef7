#include "hlov/fuzz/campaign/campaign_report.h"

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include "hlov/core/base/files.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {

NLOHMANN_JSON_SERIALIZE_ENUM(FuzzTarget, {{FuzzTarget::kSelf, "self"},
                                          {FuzzTarget::kProver, "prover"},
                                          {FuzzTarget::kXla, "xla"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, culprit, property, seen)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CampaignReport::Cause, first, count, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CampaignReport, seed, target, subject, shard, shards, finished,
                                   started, running, modules, seconds, causes, skipped, ops,
                                   history)

namespace {

std::string FileName(const CampaignReport& report) {
  constexpr size_t kMaxSubject = 100;
  std::string subject = report.subject.substr(0, kMaxSubject);
  absl::c_replace(subject, '/', '_');
  return absl::StrCat("campaign-", Name(report.target), "-", subject, "-", report.seed, "-",
                      report.shard, "-of-", report.shards, ".json");
}

absl::StatusOr<CampaignReport> LoadReport(const std::filesystem::path& file) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  const std::string malformed = file.string() + " is not the record of a campaign: ";
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    if (json.at("version") != kCampaignVersion) {
      return Invalid(file.string(), " has version ", json.at("version").dump(),
                     ", and this hlov reads version ", kCampaignVersion);
    }
    auto report = json.get<CampaignReport>();
    absl::StatusOr<VerdictCounts> verdicts = FromStored(json.at("verdicts"));
    if (!verdicts.ok()) return Prefixed(verdicts.status(), malformed);
    report.verdicts = *std::move(verdicts);
    return report;
  } catch (const nlohmann::json::exception& error) {
    return Invalid(malformed, error.what());
  }
}

// Such as `0, 2 to 5`.
std::string AbsentShards(std::set<int64_t> present, int64_t count) {
  std::vector<std::string> gaps;
  int64_t first = 0;
  present.insert(count);
  for (const int64_t shard : present) {
    if (shard == first + 1) gaps.push_back(absl::StrCat(first));
    if (shard > first + 1) gaps.push_back(absl::StrCat(first, " to ", shard - 1));
    first = shard + 1;
  }
  return absl::StrJoin(gaps, ", ");
}

}  // namespace

int64_t CampaignReport::findings() const {
  int64_t total = 0;
  for (const auto& [name, cause] : causes) total += cause.count;
  return total;
}

absl::Status SaveReport(const CampaignReport& report, const std::filesystem::path& folder) {
  nlohmann::json json = report;
  json["version"] = kCampaignVersion;
  json["verdicts"] = ToStored(report.verdicts);
  return WriteFile(folder / FileName(report), json.dump(1, ' ', /*ensure_ascii=*/false,
                                                        nlohmann::json::error_handler_t::replace));
}

absl::StatusOr<std::vector<CampaignReport>> LoadReports(const std::filesystem::path& folder) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files,
                        ListFiles(folder, /*recursive=*/false));
  std::vector<CampaignReport> reports;
  for (const std::filesystem::path& file : files) {
    if (!absl::StartsWith(file.filename().string(), "campaign-") || file.extension() != ".json")
      continue;
    HLOV_ASSIGN_OR_RETURN(reports.emplace_back(), LoadReport(file));
  }
  return reports;
}

absl::StatusOr<CampaignReport> MergeCampaigns(const std::vector<std::filesystem::path>& folders,
                                              const std::filesystem::path& out) {
  CampaignReport total{.finished = true};
  std::set<std::string> merged;
  std::map<std::tuple<uint64_t, FuzzTarget, std::string, int64_t>, std::set<int64_t>> shards;
  // By cause, then by size and text: the file.
  std::map<std::string, std::map<std::pair<size_t, std::string>, std::string>> findings;
  for (const std::filesystem::path& folder : folders) {
    const absl::StatusOr<std::vector<CampaignReport>> reports = LoadReports(folder);
    if (!reports.ok() || reports->empty()) {
      total.missing.push_back(reports.ok() ? folder.string() + " holds no campaign"
                                           : std::string(reports.status().message()));
      continue;
    }
    for (const CampaignReport& report : *reports) {
      shards[{report.seed, report.target, report.subject, report.shards}].insert(report.shard);
      if (!merged.insert(FileName(report)).second) continue;
      total.finished &= report.finished;
      total.modules += report.modules;
      total.seconds += report.seconds;
      for (const auto& [reason, count] : report.skipped) total.skipped[reason] += count;
      for (const auto& [key, count] : report.verdicts) total.verdicts[key] += count;
      for (const auto& [op, count] : report.ops) total.ops[op] += count;
      for (const auto& [name, cause] : report.causes) {
        CampaignReport::Cause& sum =
            total.causes.try_emplace(name, CampaignReport::Cause{cause.first}).first->second;
        sum.count += cause.count;
        for (const std::string& file : cause.files) {
          const absl::StatusOr<std::string> read = ReadFile(folder / file);
          if (!read.ok()) {
            total.missing.emplace_back(read.status().message());
            continue;
          }
          const std::string& text = *read;
          if (!findings[name].try_emplace({text.size(), text}, folder / file).second) --sum.count;
        }
      }
    }
  }
  if (merged.empty()) return Invalid(absl::StrJoin(total.missing, "\n"));
  for (const auto& [campaign, present] : shards) {
    const auto& [seed, target, subject, count] = campaign;
    if (std::ssize(present) < count)
      total.missing.push_back(absl::StrCat("of the ", count, " shards of seed ", seed, ": ",
                                           AbsentShards(present, count)));
  }
  total.finished &= total.missing.empty();
  HLOV_RETURN_IF_ERROR(MakeDirectories(out));
  for (auto& [name, cause] : total.causes) {
    const std::filesystem::path subfolder = std::filesystem::path(name).filename();
    HLOV_RETURN_IF_ERROR(MakeDirectories(out / subfolder));
    for (const auto& [contents, file] : findings[name]) {
      if (std::ssize(cause.files) == kFilesPerCause) break;
      cause.files.push_back(subfolder / std::filesystem::path(file).filename());
      HLOV_ASSIGN_OR_RETURN(const Finding finding, ParseFinding(contents.second, file));
      HLOV_RETURN_IF_ERROR(SaveFinding(out / cause.files.back(), finding));
    }
  }
  return total;
}

}  // namespace hlov
