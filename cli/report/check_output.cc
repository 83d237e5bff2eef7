#include "hlov/cli/report/check_output.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

namespace hlov::cli {
namespace {

constexpr size_t kMaxModulesInFull = 8;
constexpr size_t kMaxListed = 5;

std::string StepText(const CheckedStep& step) {
  const Judgement& judgement = step.judgement;
  std::string text = absl::StrFormat("%-8s %-12s %s%s\n", Name(judgement.verdict), step.property,
                                     step.pass, step.changed ? "" : " (no change)");
  if (!judgement.reason.empty())
    absl::StrAppend(&text, "    ", absl::StrReplaceAll(judgement.reason, {{"\n", "\n    "}}), "\n");
  return text;
}

std::string InModule(const ModuleReport& module) {
  return module.name.empty() ? "" : " in " + module.name;
}

std::string List(absl::string_view heading, const std::vector<std::string>& items) {
  constexpr size_t kMaxLength = 240;
  if (items.empty()) return "";
  std::string text = absl::StrCat(heading, ":\n");
  for (const std::string& item : absl::MakeConstSpan(items).subspan(0, kMaxListed)) {
    const std::string line = item.substr(0, item.find('\n'));
    absl::StrAppend(&text, "  ", line.substr(0, kMaxLength),
                    line.size() > kMaxLength ? "...\n" : "\n");
  }
  if (items.size() > kMaxListed)
    absl::StrAppend(&text, "  and ", items.size() - kMaxListed, " more\n");
  return text;
}

// A fault is repeated by the steps that inherit it, so each module shows only its first.
std::vector<std::string> StepsWorthALook(const std::vector<ModuleReport>& modules) {
  std::vector<std::string> refuted;
  std::vector<std::string> unknown;
  for (const ModuleReport& module : modules) {
    const auto line = [&](const CheckedStep& step) {
      return absl::StrCat(Name(step.judgement.verdict), " ", step.pass, InModule(module), ": ",
                          step.judgement.reason);
    };
    const CheckedStep* culprit = module.report.culprit();
    for (const CheckedStep& step : module.report.steps) {
      if (&step == culprit) break;
      if (step.judgement.verdict == Verdict::kUnknown) unknown.push_back(line(step));
    }
    if (culprit) refuted.push_back(line(*culprit));
  }
  absl::c_move(unknown, std::back_inserter(refuted));
  return refuted;
}

std::vector<std::string> Gaps(const std::vector<ModuleReport>& modules) {
  std::map<std::string, std::vector<std::pair<const ModuleReport*, const Unchecked*>>> by_kind;
  for (const ModuleReport& module : modules) {
    for (const Unchecked& gap : module.report.unchecked)
      by_kind[gap.what].emplace_back(&module, &gap);
  }
  std::vector<std::string> lines;
  for (const auto& [what, gaps] : by_kind) {
    const auto [module, gap] = gaps[0];
    const std::string others =
        gaps.size() == 1 ? "" : absl::StrCat(" and ", gaps.size() - 1, " more");
    const bool is_everywhere = gaps.size() == modules.size();
    lines.push_back(
        absl::StrCat(what, is_everywhere ? "" : InModule(*module) + others, ": ", gap->reason));
  }
  return lines;
}

std::vector<std::string> Drifts(const std::vector<ModuleReport>& modules) {
  std::vector<std::string> lines;
  for (const ModuleReport& module : modules) {
    for (const Drift& drift : module.report.drift) lines.push_back(DriftText(drift));
  }
  return lines;
}

}  // namespace

std::string VerdictStream::Next(const std::vector<ModuleReport>& modules) {
  const bool in_full = modules.size() <= kMaxModulesInFull;
  std::string text;
  while (module_ < modules.size()) {
    const ModuleReport& module = modules[module_];
    const std::vector<CheckedStep>& steps = module.report.steps;
    for (; in_full && step_ < steps.size() && steps[step_].is_done; ++step_) {
      if (step_ == 0 && !module.name.empty())
        absl::StrAppend(&text, module_ == 0 ? "" : "\n", module.name, "\n");
      text += StepText(steps[step_]);
    }
    if (!module.is_finished) break;
    const CheckedStep* culprit = module.report.culprit();
    if (!in_full)
      absl::StrAppendFormat(&text, "%-8s %s\n", Name(module.report.verdict()), module.name);
    if (culprit && (!in_full || culprit->was_revised)) text += StepText(*culprit);
    ++module_;
    step_ = 0;
  }
  return text;
}

Verdict VerdictOf(const std::vector<ModuleReport>& modules) {
  Verdict weakest = Verdict::kProved;
  for (const ModuleReport& module : modules) weakest = std::max(weakest, module.report.verdict());
  return weakest;
}

const ModuleReport* ModuleAtFault(const std::vector<ModuleReport>& modules) {
  const auto first =
      absl::c_find_if(modules, [](const ModuleReport& each) { return each.report.culprit(); });
  return first == modules.end() ? nullptr : &*first;
}

std::string SummaryText(const std::vector<ModuleReport>& modules) {
  std::map<Verdict, int64_t> totals;
  for (const ModuleReport& module : modules) {
    for (const CheckedStep& step : module.report.steps) ++totals[step.judgement.verdict];
  }
  const auto total = [](std::string* out, const std::pair<const Verdict, int64_t>& each) {
    absl::StrAppend(out, each.second, " ", Name(each.first));
  };
  const ModuleReport* at_fault = ModuleAtFault(modules);
  return absl::StrCat(
      "\nsteps", modules.size() == 1 ? "" : absl::StrCat(" of ", modules.size(), " modules"), ": ",
      absl::StrJoin(totals, ", ", total), "\n", List("worth a look", StepsWorthALook(modules)),
      List("drift on your inputs", Drifts(modules)), List("unchecked", Gaps(modules)),
      Name(VerdictOf(modules)),
      at_fault
          ? absl::StrCat(": the culprit is ", at_fault->report.culprit()->pass, InModule(*at_fault))
          : "",
      "\n");
}

Json ReportJson(const std::vector<ModuleReport>& modules) {
  Json steps = Json::array();
  Json unchecked = Json::array();
  Json drifts = Json::array();
  for (const ModuleReport& module : modules) {
    const auto add = [&](Json& list, Json entry) {
      if (!module.name.empty()) entry["module"] = module.name;
      list.push_back(std::move(entry));
    };
    for (const CheckedStep& step : module.report.steps) {
      add(steps, {{"pass", step.pass},
                  {"property", step.property},
                  {"verdict", std::string(Name(step.judgement.verdict))},
                  {"reason", step.judgement.reason},
                  {"changed", step.changed}});
    }
    for (const Unchecked& gap : module.report.unchecked)
      add(unchecked, {{"what", gap.what}, {"reason", gap.reason}});
    for (const Drift& drift : module.report.drift) {
      add(drifts, {{"pass", drift.pass},
                   {"instruction", drift.instruction},
                   {"source", drift.source_line},
                   {"index", std::vector(drift.index.begin(), drift.index.end())},
                   {"before", drift.before},
                   {"after", drift.after},
                   {"output", drift.output}});
    }
  }
  const ModuleReport* at_fault = ModuleAtFault(modules);
  return {{"verdict", std::string(Name(VerdictOf(modules)))},
          {"culprit", at_fault ? Json(at_fault->report.culprit()->pass) : Json()},
          {"steps", steps},
          {"unchecked", unchecked},
          {"drift", drifts}};
}

}  // namespace hlov::cli
