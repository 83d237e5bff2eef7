#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/cli/report/campaign_output.h"
#include "hlov/fuzz/campaign/campaign.h"

namespace hlov::cli {
namespace {

struct MergeFlags {
  std::vector<std::string> folders;
  std::string out;
  std::string junit;
  std::string report;
};

void Declare(FlagSet& set, MergeFlags& flags) {
  set.Add("folders", flags.folders, "Folders that `hlov fuzz` wrote").Required();
  set.Add("--out", flags.out, "The folder for the distinct findings").Required();
  AddJunit(set, flags.junit);
  AddReport(set, flags.report);
}

Outcome Execute(const MergeFlags& flags, const Context& context) {
  const std::vector<std::filesystem::path> folders(flags.folders.begin(), flags.folders.end());
  HLOV_ASSIGN_OR_RETURN(const CampaignReport report, MergeCampaigns(folders, flags.out));
  std::string text;
  for (const std::string& gap : report.missing) absl::StrAppend(&text, "missing: ", gap, "\n");
  const CampaignPaths paths{.findings = flags.out, .junit = flags.junit, .page = flags.report};
  return ReportCampaign(report, paths, {{"missing", report.missing}}, text, context.printer);
}

}  // namespace

Command MergeCommand() {
  return MakeCommand({.name = "merge",
                      .summary = "Add up campaigns, such as the shards of one, without duplicates",
                      .details = "Exits 1 if any of them had a finding."},
                     Declare, Execute);
}

}  // namespace hlov::cli
