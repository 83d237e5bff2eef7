// What `hlov fuzz` and `hlov merge` print and write.
#pragma once

#include "hlov/cli/printer.h"
#include "hlov/fuzz/campaign/campaign_report.h"

namespace hlov::cli {

struct CampaignPaths {
  // The folder that has the findings.
  std::filesystem::path findings;
  // Files to write, unless empty.
  std::string junit;
  std::string page;
};

// `json` and `text` are what the command has to say first.
Outcome ReportCampaign(const CampaignReport& report, const CampaignPaths& paths, Json json,
                       const std::string& text, const Printer& printer);

}  // namespace hlov::cli
