#pragma once

#include "hlov/fuzz/campaign/campaign_report.h"

namespace hlov {

// Findings, throughput, verdicts and op coverage. `folder` is where the campaign keeps its
// findings.
std::string CampaignPage(const CampaignReport& report, const std::filesystem::path& folder);

}  // namespace hlov
