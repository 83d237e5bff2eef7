#include "hlov/cli/report/campaign_page.h"

#include <absl/strings/str_format.h>

#include "hlov/cli/report/html.h"

namespace hlov {
namespace {

using html::Tag;

std::string Findings(const CampaignReport& report, const std::filesystem::path& folder) {
  std::string body = report.causes.empty() ? Tag("p", "None.", "proved") : "";
  for (const auto& [name, cause] : report.causes) {
    std::string files;
    for (const std::string& file : cause.files)
      absl::StrAppend(&files, (folder / file).string(), "\n");
    const std::string heading = absl::StrCat(cause.count, " in which ", cause.first.culprit,
                                             " fails ", cause.first.property);
    absl::StrAppend(&body, Tag("p", heading, "refuted"), Tag("pre", cause.first.seen));
    absl::StrAppend(&body, "<details><summary>Files</summary>", Tag("pre", files), "</details>\n");
  }
  return body;
}

// Modules a second, between one note in the history and the next.
std::string Throughput(const CampaignReport& report) {
  // The plot's place between the axes that are drawn below.
  constexpr double kLeft = 50;
  constexpr double kWidth = 900;
  constexpr double kBottom = 170;
  constexpr double kHeight = 150;
  // Two notes may have the same time.
  constexpr double kMinSeconds = 1e-3;
  std::vector<std::pair<double, double>> rates;
  double fastest = 1;
  for (size_t i = 1; i < report.history.size(); ++i) {
    const auto [start, modules_at_start] = report.history[i - 1];
    const auto [end, modules_at_end] = report.history[i];
    const double rate =
        static_cast<double>(modules_at_end - modules_at_start) / std::max(end - start, kMinSeconds);
    rates.emplace_back(start, rate);
    rates.emplace_back(end, rate);
    fastest = std::max(fastest, rate);
  }
  if (rates.empty()) return "";
  std::string points;
  for (const auto& [time, rate] : rates)
    absl::StrAppendFormat(&points, "%.1f,%.1f ", kLeft + kWidth * time / report.seconds,
                          kBottom - kHeight * rate / fastest);
  return absl::StrFormat(
      R"(<figure><svg class="chart" role="img" aria-label="modules a second" viewBox="0 0 960 190">
<line x1="50" y1="20" x2="50" y2="170"/><line x1="50" y1="170" x2="950" y2="170"/><polyline points="%s"/>
<text x="0" y="24">%.0f/s</text><text x="0" y="174">0/s</text><text x="50" y="186">0 s</text><text x="950" y="186" text-anchor="end">%.0f s</text>
</svg></figure>
)",
      points, fastest, report.seconds);
}

std::string Verdicts(const CampaignReport& report) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, int64_t>> by_step;
  for (const auto& [step, count] : report.verdicts)
    by_step[{step.pass, step.property}][std::string(Name(step.verdict))] = count;
  std::string table =
      "<table><tr><th>Pass<th>Property<th>proved<th>proved-real<th>tested<th>unknown<th>refuted</"
      "tr>\n";
  for (auto& [step, counts] : by_step) {
    absl::StrAppend(&table, "<tr>", Tag("td", step.first), Tag("td", step.second));
    for (const char* verdict : {"proved", "proved-real", "tested", "unknown", "refuted"})
      table += Tag("td", absl::StrCat(counts[verdict]), counts[verdict] == 0 ? "quiet" : verdict);
    table += "</tr>\n";
  }
  table += "</table>\n";
  for (const auto& [reason, count] : report.skipped)
    table += Tag("p", absl::StrCat("Skipped ", count, ": ", reason));
  return table;
}

std::string Decisions(const CampaignReport& report) {
  std::string table = "<table><tr><th>Decision<th>Modules</tr>\n";
  for (const auto& [count, name] : report.DecisionsRarestFirst())
    absl::StrAppend(&table, "<tr>", Tag("td", name),
                    Tag("td", absl::StrCat(count), count == 0 ? "tested" : ""), "</tr>\n");
  return table + "</table>\n";
}

std::string OpCoverage(const CampaignReport& report) {
  std::string rows;
  for (const OpInfo& op : kOps) {
    if (op.opcode == Opcode::kOpaque) continue;
    const auto found = report.ops.find(std::string(op.name));
    const int64_t count = found == report.ops.end() ? 0 : found->second;
    absl::StrAppend(&rows, "<div>", Tag("span", op.name, count == 0 ? "tested" : ""),
                    "<meter max=\"", std::max<int64_t>(report.modules, 1), "\" value=\"", count,
                    "\"></meter>", Tag("span", absl::StrCat(count)), "</div>\n");
  }
  return absl::StrCat("<div class=\"ops\">\n", rows, "</div>\n");
}

}  // namespace

std::string CampaignPage(const CampaignReport& report, const std::filesystem::path& folder) {
  std::string body =
      Tag("p", absl::StrFormat("%d modules in %.0f s%s.", report.modules, report.seconds,
                               report.finished ? "" : ", unfinished"));
  absl::StrAppend(&body, "<h2>Findings</h2>\n", Findings(report, folder));
  if (!report.history.empty()) absl::StrAppend(&body, "<h2>Throughput</h2>\n", Throughput(report));
  absl::StrAppend(&body, "<h2>Steps that changed a module</h2>\n", Verdicts(report));
  if (!report.decisions.empty())
    absl::StrAppend(&body, "<h2>Rules and decisions</h2>\n", Decisions(report));
  absl::StrAppend(&body, "<h2>Modules with each op</h2>\n", OpCoverage(report));
  return html::Page("hlov fuzz", body);
}

}  // namespace hlov
