#include "hlov/cli/report/check_output.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

namespace hlov::cli {
namespace {

// With more modules, each gets one line in place of a line for each step.
constexpr size_t kMaxModulesInFull = 8;
// These keep the summary on one screen. The JSON has everything.
constexpr size_t kMaxListed = 5;
constexpr size_t kMaxItemLength = 240;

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
  if (items.empty()) return "";
  std::string text = absl::StrCat(heading, ":\n");
  for (const std::string& item : absl::MakeConstSpan(items).subspan(0, kMaxListed)) {
    const std::string line = item.substr(0, item.find('\n'));
    absl::StrAppend(&text, "  ", line.substr(0, kMaxItemLength),
                    line.size() > kMaxItemLength ? "...\n" : "\n");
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
  std::vector<std::string> lines = std::move(refuted);
  absl::c_move(unknown, std::back_inserter(lines));
  return lines;
}

// One line for each kind of thing that was not checked, with the first module's reason.
std::vector<std::string> UncheckedLines(const std::vector<ModuleReport>& modules) {
  struct Occurrence {
    const ModuleReport* module;
    const Unchecked* gap;
  };
  std::map<std::string, std::vector<Occurrence>> by_kind;
  for (const ModuleReport& module : modules) {
    for (const Unchecked& gap : module.report.unchecked)
      by_kind[gap.what].push_back({.module = &module, .gap = &gap});
  }
  std::vector<std::string> lines;
  for (const auto& [what, occurrences] : by_kind) {
    std::string line = what;
    const bool is_everywhere = occurrences.size() == modules.size();
    if (!is_everywhere) {
      line += InModule(*occurrences[0].module);
      if (occurrences.size() > 1) absl::StrAppend(&line, " and ", occurrences.size() - 1, " more");
    }
    lines.push_back(absl::StrCat(line, ": ", occurrences[0].gap->reason));
  }
  return lines;
}

std::vector<std::string> DriftLines(const std::vector<ModuleReport>& modules) {
  std::vector<std::string> lines;
  for (const ModuleReport& module : modules) {
    for (const Drift& drift : module.report.drift) lines.push_back(DriftText(drift));
  }
  return lines;
}

}  // namespace

std::string VerdictStream::NextSteps(const ModuleReport& module) {
  const std::vector<CheckedStep>& steps = module.report.steps;
  std::string text;
  while (next_step_ < steps.size() && steps[next_step_].is_done) {
    if (next_step_ == 0 && !module.name.empty()) {
      if (next_module_ > 0) text += "\n";
      absl::StrAppend(&text, module.name, "\n");
    }
    text += StepText(steps[next_step_]);
    ++next_step_;
  }
  return text;
}

std::string VerdictStream::Next(const std::vector<ModuleReport>& modules) {
  const bool shows_steps = modules.size() <= kMaxModulesInFull;
  std::string text;
  while (next_module_ < modules.size()) {
    const ModuleReport& module = modules[next_module_];
    if (shows_steps) text += NextSteps(module);
    if (!module.is_finished) break;
    if (!shows_steps)
      absl::StrAppendFormat(&text, "%-8s %s\n", Name(module.report.verdict()), module.name);
    // A step that was revised has been shown with an earlier verdict.
    const CheckedStep* culprit = module.report.culprit();
    if (culprit && (!shows_steps || culprit->was_revised)) text += StepText(*culprit);
    ++next_module_;
    next_step_ = 0;
  }
  return text;
}

Verdict VerdictOf(const std::vector<ModuleReport>& modules) {
  Verdict weakest = Verdict::kProved;
  for (const ModuleReport& module : modules) weakest = std::max(weakest, module.report.verdict());
  return weakest;
}

const ModuleReport* ModuleAtFault(const std::vector<ModuleReport>& modules) {
  for (const ModuleReport& module : modules) {
    if (module.report.culprit()) return &module;
  }
  return nullptr;
}

std::string SummaryText(const std::vector<ModuleReport>& modules) {
  std::map<Verdict, int64_t> totals;
  for (const ModuleReport& module : modules) {
    for (const CheckedStep& step : module.report.steps) ++totals[step.judgement.verdict];
  }
  std::vector<std::string> counts;
  for (const auto& [verdict, count] : totals)
    counts.push_back(absl::StrCat(count, " ", Name(verdict)));

  std::string text = "\nsteps";
  if (modules.size() != 1) absl::StrAppend(&text, " of ", modules.size(), " modules");
  absl::StrAppend(&text, ": ", absl::StrJoin(counts, ", "), "\n");
  text += List("worth a look", StepsWorthALook(modules));
  text += List("drift on your inputs", DriftLines(modules));
  text += List("unchecked", UncheckedLines(modules));
  absl::StrAppend(&text, Name(VerdictOf(modules)));
  const ModuleReport* at_fault = ModuleAtFault(modules);
  if (at_fault) {
    absl::StrAppend(&text, ": the culprit is ", at_fault->report.culprit()->pass,
                    InModule(*at_fault));
  }
  return text + "\n";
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
