// What a campaign has done so far, and its file in the folder of findings.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "hlov/fuzz/campaign/steering.h"
#include "hlov/fuzz/trial/trial.h"

namespace hlov {

inline constexpr int kCampaignVersion = 2;
// Later findings of a cause are only counted.
inline constexpr int kFilesPerCause = 20;

struct CampaignReport {
  struct Cause {
    Failure first;
    int64_t count = 0;
    // Relative to the campaign's folder.
    std::vector<std::string> files;
  };

  struct Progress {
    double seconds = 0;
    int64_t modules = 0;
  };

  int64_t findings() const;
  // Counts and names, also of those that were never made.
  std::vector<std::pair<int64_t, std::string>> DecisionsRarestFirst() const;

  uint64_t seed = 0;
  FuzzTarget target = FuzzTarget::kSelf;
  // The back end's name, or the passes that alone were tried.
  std::string subject;
  int64_t shard = 0;
  int64_t shards = 1;

  bool finished = false;
  // Only after a merge: the folders, shards and files that were not there.
  std::vector<std::string> missing;
  // Trials are numbered. All below `started` are done, except for those in `running`.
  int64_t started = 0;
  std::set<int64_t> running;

  int64_t modules = 0;
  double seconds = 0;
  // By Failure::cause.
  std::map<std::string, Cause> causes;
  // By reason.
  std::map<std::string, int64_t> skipped;
  VerdictCounts verdicts;
  // By name, how many modules had the op.
  std::map<std::string, int64_t> ops;
  // At times that lie ever further apart.
  std::vector<Progress> history;
  // In how many modules each was made.
  DecisionCounts decisions;
  DecisionExamples examples;
  ElementCounts elements;
};

absl::Status SaveReport(const CampaignReport& report, const std::filesystem::path& folder);
// The files of all campaigns that used this folder.
absl::StatusOr<std::vector<std::filesystem::path>> ListReports(const std::filesystem::path& folder);
absl::StatusOr<CampaignReport> LoadReport(const std::filesystem::path& file);

// Adds up the campaigns in `folders`, and copies the smallest distinct findings of each cause to
// `out`. A finding that occurs twice counts once, and so does a shard, by the record that got
// furthest. What is missing or damaged is listed, and leaves the whole unfinished.
absl::StatusOr<CampaignReport> MergeCampaigns(const std::vector<std::filesystem::path>& folders,
                                              const std::filesystem::path& out);

}  // namespace hlov
