// Adds up the campaigns of several folders.
#include "hlov/core/base/files.h"
#include "hlov/fuzz/campaign/campaign_report.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {
namespace {

// What the shards of one campaign have in common.
struct CampaignKey {
  uint64_t seed;
  FuzzTarget target;
  std::string subject;
  int64_t shard_count;

  auto operator<=>(const CampaignKey&) const = default;
};

CampaignKey KeyOf(const CampaignReport& report) {
  return {.seed = report.seed,
          .target = report.target,
          .subject = report.subject,
          .shard_count = report.shards};
}

struct ShorterFirst {
  bool operator()(const std::string& a, const std::string& b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};

// From the text of each distinct finding to the first file that had it.
using DistinctFindings = std::map<std::string, std::filesystem::path, ShorterFirst>;

// Such as `0, 2 to 5`.
std::string AbsentShardsText(std::set<int64_t> present, int64_t count) {
  std::vector<std::string> gaps;
  // This closes the last gap.
  present.insert(count);
  int64_t first_absent = 0;
  for (const int64_t shard : present) {
    const int64_t last_absent = shard - 1;
    if (last_absent == first_absent) gaps.push_back(absl::StrCat(first_absent));
    if (last_absent > first_absent) gaps.push_back(absl::StrCat(first_absent, " to ", last_absent));
    first_absent = shard + 1;
  }
  return absl::StrJoin(gaps, ", ");
}

template <typename Counts>
void AddCounts(const Counts& counts, Counts& total) {
  for (const auto& [key, count] : counts) total[key] += count;
}

class Merger {
 public:
  void ReadFolder(const std::filesystem::path& folder) {
    const absl::StatusOr<std::vector<std::filesystem::path>> files = ListReports(folder);
    if (!files.ok()) {
      NoteMissing(files.status());
      return;
    }
    if (files->empty()) total_.missing.push_back(folder.string() + " holds no campaign");
    for (const std::filesystem::path& file : *files) {
      absl::StatusOr<CampaignReport> report = LoadReport(file);
      if (report.ok()) {
        KeepIfFurthest({.report = *std::move(report), .folder = folder});
      } else {
        NoteMissing(report.status());
      }
    }
  }

  absl::StatusOr<CampaignReport> Finish(const std::filesystem::path& out) {
    if (shards_.empty()) return Invalid(absl::StrJoin(total_.missing, "\n"));
    std::map<CampaignKey, std::set<int64_t>> present_shards;
    for (const Shard& shard : shards_) {
      present_shards[KeyOf(shard.report)].insert(shard.report.shard);
      AddShard(shard.report, shard.folder);
    }
    for (const auto& [campaign, present] : present_shards) {
      if (std::ssize(present) >= campaign.shard_count) continue;
      total_.missing.push_back(absl::StrCat("of the ", campaign.shard_count, " shards of seed ",
                                            campaign.seed, ": ",
                                            AbsentShardsText(present, campaign.shard_count)));
    }
    HLOV_RETURN_IF_ERROR(MakeDirectories(out));
    for (auto& [name, cause] : total_.causes) HLOV_RETURN_IF_ERROR(CopyFindings(name, cause, out));
    if (!total_.missing.empty()) total_.finished = false;
    return std::move(total_);
  }

 private:
  struct Shard {
    CampaignReport report;
    std::filesystem::path folder;
  };

  void NoteMissing(const absl::Status& error) { total_.missing.emplace_back(error.message()); }

  // Two records of one shard are a copy and its original, or two runs that stopped at different
  // points. The one that got further has all that the other has.
  void KeepIfFurthest(Shard shard) {
    const CampaignReport& report = shard.report;
    for (Shard& other : shards_) {
      if (other.report.shard != report.shard || KeyOf(other.report) != KeyOf(report)) continue;
      if (std::tie(report.modules, report.finished) >
          std::tie(other.report.modules, other.report.finished))
        other = std::move(shard);
      return;
    }
    shards_.push_back(std::move(shard));
  }

  void AddShard(const CampaignReport& report, const std::filesystem::path& folder) {
    if (!report.finished) total_.finished = false;
    total_.modules += report.modules;
    total_.seconds += report.seconds;
    AddCounts(report.skipped, total_.skipped);
    AddCounts(report.verdicts, total_.verdicts);
    AddCounts(report.ops, total_.ops);
    AddCounts(report.decisions, total_.decisions);
    total_.elements += report.elements;
    for (const auto& [name, cause] : report.causes) AddCause(name, cause, folder);
  }

  void AddCause(const std::string& name, const CampaignReport::Cause& cause,
                const std::filesystem::path& folder) {
    if (!total_.causes.contains(name)) total_.causes[name].first = cause.first;
    int64_t& count = total_.causes[name].count;
    count += cause.count;
    for (const std::string& file : cause.files) {
      const absl::StatusOr<std::string> text = ReadFile(folder / file);
      if (!text.ok()) {
        NoteMissing(text.status());
        continue;
      }
      const bool is_new = findings_[name].try_emplace(*text, folder / file).second;
      if (!is_new) --count;
    }
  }

  absl::Status CopyFindings(const std::string& name, CampaignReport::Cause& cause,
                            const std::filesystem::path& out) {
    // The name comes from a file, and must not lead out of the folder.
    const std::filesystem::path subfolder = std::filesystem::path(name).filename();
    HLOV_RETURN_IF_ERROR(MakeDirectories(out / subfolder));
    for (const auto& [text, file] : findings_[name]) {
      if (std::ssize(cause.files) == kFilesPerCause) break;
      const absl::StatusOr<Finding> finding = ParseFinding(text, file.string());
      if (!finding.ok()) {
        NoteMissing(finding.status());
        continue;
      }
      cause.files.push_back(subfolder / file.filename());
      HLOV_RETURN_IF_ERROR(SaveFinding(out / cause.files.back(), *finding));
    }
    return absl::OkStatus();
  }

  CampaignReport total_{.finished = true};
  // Each once, in the order of the folders.
  std::vector<Shard> shards_;
  // By cause.
  std::map<std::string, DistinctFindings> findings_;
};

}  // namespace

absl::StatusOr<CampaignReport> MergeCampaigns(const std::vector<std::filesystem::path>& folders,
                                              const std::filesystem::path& out) {
  Merger merger;
  for (const std::filesystem::path& folder : folders) merger.ReadFolder(folder);
  return merger.Finish(out);
}

}  // namespace hlov
