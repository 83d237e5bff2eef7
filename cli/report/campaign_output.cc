#include "hlov/cli/report/campaign_output.h"

#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/report/campaign_page.h"
#include "hlov/cli/report/junit.h"
#include "hlov/core/base/files.h"

namespace hlov::cli {
namespace {

int64_t CountSteps(const CampaignReport& report, Verdict verdict) {
  int64_t total = 0;
  for (const auto& [step, count] : report.verdicts) {
    if (step.verdict == verdict) total += count;
  }
  return total;
}

std::vector<std::string> InFolder(const std::filesystem::path& folder,
                                  const std::vector<std::string>& files) {
  std::vector<std::string> paths;
  for (const std::string& file : files) paths.push_back(folder / file);
  return paths;
}

// Empty if no pass of hlov's ran.
std::string RarestDecisionsText(const CampaignReport& report) {
  constexpr size_t kShown = 3;
  if (report.decisions.empty()) return "";
  std::string text = "the rarest decisions:\n";
  const std::vector<std::pair<int64_t, std::string>> decisions = report.DecisionsRarestFirst();
  for (const auto& [count, name] : absl::MakeSpan(decisions).first(kShown))
    absl::StrAppend(&text, "  in ", count, " modules, ", name, "\n");
  return text;
}

std::string CampaignText(const CampaignReport& report, const std::filesystem::path& folder) {
  std::string text = absl::StrFormat("%d modules in %.1f s%s\n", report.modules, report.seconds,
                                     report.finished ? "" : ", unfinished");
  std::vector<std::string> totals;
  for (const Verdict verdict : kVerdicts)
    totals.push_back(absl::StrCat(CountSteps(report, verdict), " ", Name(verdict)));
  absl::StrAppend(&text, "steps that changed a module: ", absl::StrJoin(totals, ", "), "\n");
  if (report.elements.compared > 0) {
    absl::StrAppend(&text, "elements from compiled code: ", report.elements.compared, " compared, ",
                    report.elements.excused, " differ where any value would do\n");
  }
  text += RarestDecisionsText(report);
  for (const auto& [reason, count] : report.skipped)
    absl::StrAppend(&text, "skipped ", count, ": ", reason, "\n");
  absl::StrAppend(&text, report.findings(), report.findings() == 1 ? " finding\n" : " findings\n");
  for (const auto& [name, cause] : report.causes) {
    const std::string first_line = cause.first.seen.substr(0, cause.first.seen.find('\n'));
    absl::StrAppend(&text, "  ", cause.count, " in ", (folder / name).string(), ": ", first_line,
                    "\n");
  }
  return text;
}

Json CampaignJson(const CampaignReport& report, const std::filesystem::path& folder) {
  Json causes = Json::array();
  for (const auto& [name, cause] : report.causes) {
    causes.push_back({{"culprit", cause.first.culprit},
                      {"property", cause.first.property},
                      {"count", cause.count},
                      {"files", InFolder(folder, cause.files)}});
  }
  Json totals = Json::object();
  for (const Verdict verdict : kVerdicts)
    totals[std::string(Name(verdict))] = CountSteps(report, verdict);
  Json steps = Json::object();
  for (const auto& [step, count] : report.verdicts)
    steps[step.pass][step.property][std::string(Name(step.verdict))] = count;
  Json decisions = Json::object();
  for (const auto& [count, name] : report.DecisionsRarestFirst()) decisions[name] = count;
  return {
      {"modules", report.modules},
      {"seconds", report.seconds},
      {"finished", report.finished},
      {"findings", report.findings()},
      {"causes", causes},
      {"skipped", report.skipped},
      {"verdicts", totals},
      {"steps", steps},
      {"decisions", decisions},
      {"elements", {{"compared", report.elements.compared}, {"excused", report.elements.excused}}}};
}

std::string CampaignJunit(const CampaignReport& report, const std::filesystem::path& folder) {
  std::vector<JunitCase> cases = {{.name = absl::StrCat(report.modules, " modules")}};
  for (const auto& [name, cause] : report.causes) {
    const std::string files = absl::StrJoin(InFolder(folder, cause.files), "\n");
    cases.push_back({.name = name, .failure = absl::StrCat(cause.first.seen, "\n", files)});
  }
  return JunitText("hlov fuzz", cases);
}

}  // namespace

Outcome ReportCampaign(const CampaignReport& report, const CampaignPaths& paths, Json json,
                       const std::string& text, const Printer& printer) {
  if (!paths.junit.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(paths.junit, CampaignJunit(report, paths.findings)));
  if (!paths.page.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(paths.page, CampaignPage(report, paths.findings)));
  json.update(CampaignJson(report, paths.findings));
  printer.Print(json, text + CampaignText(report, paths.findings));
  if (!report.causes.empty()) return kFault;
  return report.finished ? kFine : kUndecided;
}

}  // namespace hlov::cli
