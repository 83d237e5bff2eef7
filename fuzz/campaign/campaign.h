// Many trials on several processes, with a record on disk from which an interrupted run goes on.
#pragma once

#include <filesystem>

#include "hlov/fuzz/campaign/campaign_report.h"
#include "hlov/fuzz/campaign/worker.h"
#include "hlov/fuzz/trial/finding.h"
#include "hlov/fuzz/trial/trial.h"

namespace hlov {

struct CampaignOptions {
  // If unset, that of an unfinished campaign in `out`, or else a new one.
  std::optional<uint64_t> seed;
  FuzzTarget target = FuzzTarget::kSelf;
  Backend backend = Backend::kCpu;
  // How many run each generated module.
  int64_t devices = 1;
  // If not empty, only these are tried, in this order.
  std::vector<std::string> passes;
  // The shell command behind the pass of that kind, if there is one.
  std::string pass_command;
  // It stops at the first of these limits, which count what was done before an interruption.
  // Zero is no limit.
  double seconds = 0;
  int64_t modules = 0;
  int64_t findings = 0;
  int jobs = 1;
  // Of every `shards` modules of the seed, only the one at `shard` is tried.
  int64_t shard = 0;
  int64_t shards = 1;
  std::filesystem::path out = "findings";
  // If not empty, every second trial is a mutant of one of these.
  std::vector<Module> corpus;
  // By name. A failure that reduces to the like of one of these counts as skipped, and is kept in
  // the subfolder `known`.
  std::map<std::string, Finding> known;
  TrialOptions trials;
  WorkerLimits limits;
  // Called several times a second. Returning false leaves the campaign unfinished.
  std::function<bool(const CampaignReport&)> progress = [](const CampaignReport&) { return true; };
};

absl::StatusOr<CampaignReport> RunCampaign(const CampaignOptions& options);

// The modules in a folder's `.hlo` and `.txt` files, at any depth, that are fit for trials.
// `unfit` gets the reason for each of the others.
absl::StatusOr<std::vector<Module>> LoadCorpus(const std::filesystem::path& folder,
                                               std::vector<std::string>& unfit);

}  // namespace hlov
