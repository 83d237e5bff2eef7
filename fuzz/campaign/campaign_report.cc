#include "hlov/fuzz/campaign/campaign_report.h"

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include "hlov/core/base/files.h"

namespace hlov {

NLOHMANN_JSON_SERIALIZE_ENUM(FuzzTarget, {{FuzzTarget::kSelf, "self"},
                                          {FuzzTarget::kProver, "prover"},
                                          {FuzzTarget::kXla, "xla"},
                                          {FuzzTarget::kXlaGpu, "xla-gpu"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, culprit, property, seen)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CampaignReport::Cause, first, count, files)

// Stored as a pair.
void to_json(nlohmann::json& json, const CampaignReport::Progress& progress) {
  json = nlohmann::json::array({progress.seconds, progress.modules});
}
void from_json(const nlohmann::json& json, CampaignReport::Progress& progress) {
  progress = {.seconds = json.at(0), .modules = json.at(1)};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ElementCounts, compared, excused)

// SaveReport and LoadReport see to the verdicts.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CampaignReport, seed, target, subject, shard, shards, finished,
                                   started, running, modules, seconds, causes, skipped, ops,
                                   history, decisions, examples, elements)

namespace {

// It counted no decisions and no elements.
void UpgradeFromVersion1(nlohmann::json& json) {
  json["version"] = 2;
  json["decisions"] = DecisionCounts();
  json["examples"] = DecisionExamples();
  json["elements"] = ElementCounts();
}

std::string FileName(const CampaignReport& report) {
  constexpr size_t kMaxSubject = 100;
  std::string subject = report.subject.substr(0, kMaxSubject);
  absl::c_replace(subject, '/', '_');
  return absl::StrCat("campaign-", Name(report.target), "-", subject, "-", report.seed, "-",
                      report.shard, "-of-", report.shards, ".json");
}

}  // namespace

absl::StatusOr<CampaignReport> LoadReport(const std::filesystem::path& file) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  const std::string malformed = file.string() + " is not the record of a campaign: ";
  try {
    nlohmann::json json = nlohmann::json::parse(text);
    if (json.at("version") == 1) UpgradeFromVersion1(json);
    if (json.at("version") != kCampaignVersion) {
      return Invalid(file.string(), " has version ", json.at("version").dump(),
                     ", and this hlov reads up to version ", kCampaignVersion);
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

int64_t CampaignReport::findings() const {
  int64_t total = 0;
  for (const auto& [name, cause] : causes) total += cause.count;
  return total;
}

std::vector<std::pair<int64_t, std::string>> CampaignReport::DecisionsRarestFirst() const {
  DecisionCounts counts = decisions;
  for (const std::string& name : AllDecisions()) counts.try_emplace(name, 0);
  std::vector<std::pair<int64_t, std::string>> sorted;
  for (const auto& [name, count] : counts) sorted.emplace_back(count, name);
  absl::c_sort(sorted);
  return sorted;
}

absl::Status SaveReport(const CampaignReport& report, const std::filesystem::path& folder) {
  nlohmann::json json = report;
  json["version"] = kCampaignVersion;
  json["verdicts"] = ToStored(report.verdicts);
  return WriteFile(folder / FileName(report), json.dump(/*indent=*/1, ' ', /*ensure_ascii=*/false,
                                                        nlohmann::json::error_handler_t::replace));
}

absl::StatusOr<std::vector<std::filesystem::path>> ListReports(
    const std::filesystem::path& folder) {
  HLOV_ASSIGN_OR_RETURN(std::vector<std::filesystem::path> files,
                        ListFiles(folder, /*recursive=*/false));
  std::erase_if(files, [](const std::filesystem::path& file) {
    return !absl::StartsWith(file.filename().string(), "campaign-") || file.extension() != ".json";
  });
  return files;
}

}  // namespace hlov
