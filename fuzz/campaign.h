#pragma once

#include <filesystem>

#include "hlov/fuzz/finding.h"

namespace hlov {

struct CampaignReport {
  struct Written {
    std::filesystem::path file;
    Failure failure;
  };

  int64_t modules = 0;
  double seconds = 0;
  std::vector<Written> findings;
  std::map<std::string, int64_t> skipped;
  // By `pass/property/verdict`, over the steps that changed something.
  std::map<std::string, int64_t> verdicts;
};

struct CampaignOptions {
  uint64_t seed = 0;
  // It stops at the first of these limits. Zero is no limit.
  double seconds = 0;
  int64_t modules = 0;
  size_t findings = 100;
  int jobs = 1;
  // Of every `shards` modules of the seed, only the one at `shard` is tried.
  int64_t shard = 0;
  int64_t shards = 1;
  // Made when the first finding is written.
  std::filesystem::path out = "findings";
  TrialOptions trials;
  // Called several times a second. Returning false abandons the trials that are running.
  std::function<bool(const CampaignReport&)> progress = [](const CampaignReport&) { return true; };
};

absl::StatusOr<CampaignReport> RunCampaign(const CampaignOptions& options);

}  // namespace hlov
