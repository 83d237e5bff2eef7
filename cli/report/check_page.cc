#include "hlov/cli/report/check_page.h"

#include <absl/strings/str_split.h>

#include "hlov/cli/report/buffer_chart.h"
#include "hlov/cli/report/figures.h"
#include "hlov/cli/report/html.h"
#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/ir/source_line.h"
#include "hlov/core/text/printer.h"
#include "hlov/proofs/values/regions/region_text.h"

namespace hlov {
namespace {

using html::Tag;
using Instructions = std::set<const Instruction*>;

constexpr int kLinesOfContext = 3;
// More context than any region has lines.
constexpr int kWholeText = 1'000'000;

std::string StepTable(const CheckReport& report) {
  std::string rows;
  for (const CheckedStep& step : report.steps) {
    const Judgement& judgement = step.judgement;
    if (!step.changed && judgement.verdict == Verdict::kProved) continue;
    const absl::string_view verdict = Name(judgement.verdict);
    absl::StrAppend(&rows, "<tr>", Tag("td", verdict, /*css_class=*/verdict),
                    Tag("td", step.property), "<td>", html::Escape(step.pass));
    // The reason for a refutation is at the top of the section.
    if (!judgement.reason.empty() && judgement.verdict != Verdict::kRefuted)
      rows += Tag("pre", judgement.reason);
    rows += "</td></tr>\n";
  }
  return absl::StrCat(
      "<h3>Steps that changed the module</h3>\n<table "
      "class=\"steps\"><tr><th>Verdict<th>Property<th>Pass</tr>\n",
      rows, "</table>\n");
}

// A refutation names the instructions at fault before it goes on to an order and to inputs.
Instructions NamedIn(absl::string_view reason, const Module& module) {
  for (const char* rest : {"\nwhen ", "\nwith the ", "\nin the random"})
    reason = reason.substr(0, reason.find(rest));
  const std::set<absl::string_view> words = absl::StrSplit(reason, absl::ByAnyChar(" ,:\n{"));
  Instructions named;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (words.contains(op->name)) named.insert(op);
    }
  }
  return named;
}

struct ModulesAround {
  // Null for a step that changes no module.
  const Module* before = nullptr;
  const Module* after = nullptr;
};

// A pass may run several times. Each run has one step of equivalence in the report, so counting
// those tells which run the culprit belongs to.
ModulesAround FindModulesAround(const Trace& trace, const CheckReport& report,
                                const CheckedStep& culprit) {
  int culprit_run = 0;
  for (const CheckedStep& step : report.steps) {
    if (step.pass == culprit.pass && step.property == "equivalence") ++culprit_run;
    if (&step == &culprit) break;
  }
  int run = 0;
  const Module* before = trace.input.get();
  for (const Trace::Step& step : trace.steps) {
    if (step.pass == culprit.pass) {
      ++run;
      if (run == culprit_run) return {.before = before, .after = step.module.get()};
    }
    before = step.module.get();
  }
  if (culprit.pass == kBufferAssignmentStep) return {.after = &trace.output()};
  return {.after = trace.input.get()};
}

// The instructions have their names from the modules, and their source lines as comments.
std::string RegionText(const Module& region) {
  std::string text;
  for (const Computation* computation : region.PostOrder()) {
    const bool is_callee = computation != region.entry();
    if (is_callee) absl::StrAppend(&text, computation->name(), ":\n");
    for (const Instruction* op : computation->instructions()) {
      absl::StrAppend(&text, is_callee ? "  " : "", BriefText(*op));
      const std::string source = SourceLine(*op);
      if (!source.empty()) absl::StrAppend(&text, "  // ", source);
      text += "\n";
    }
  }
  return text;
}

std::string RegionPictures(const std::string& pass, const RegionPair& region) {
  const auto side = [](absl::string_view heading, const Module& module) {
    return absl::StrCat("<div>", Tag("h4", heading), GraphFigure(module, {module.entry()->root()}),
                        "</div>");
  };
  return absl::StrCat(Tag("h3", "What " + pass + " did in this region"),
                      DiffFigure(RegionText(region.before), RegionText(region.after), kWholeText),
                      "<div class=\"sides\">", side("Before", region.before),
                      side("After", region.after), "</div>\n");
}

// The culprit, or else the first step that has a region. Null if that step has none.
const CheckedStep* StepWithRegionToDraw(const CheckReport& report) {
  const CheckedStep* culprit = report.culprit();
  if (culprit) return culprit->judgement.region ? culprit : nullptr;
  for (const CheckedStep& step : report.steps) {
    if (step.judgement.region) return &step;
  }
  return nullptr;
}

std::string Notes(const CheckReport& report) {
  std::string notes;
  if (!report.drift.empty()) {
    notes += "<h3>Drift on your inputs</h3>\n<ul>";
    for (const Drift& drift : report.drift) notes += Tag("li", DriftText(drift));
    notes += "</ul>\n";
  }
  if (!report.unchecked.empty()) {
    notes += "<h3>Unchecked</h3>\n<ul>";
    for (const Unchecked& gap : report.unchecked) notes += Tag("li", gap.what + ": " + gap.reason);
    notes += "</ul>\n";
  }
  return notes;
}

std::string CulpritPictures(const Trace& trace, const CheckReport& report,
                            const CheckedStep& culprit) {
  const ModulesAround modules = FindModulesAround(trace, report, culprit);
  std::string pictures;
  if (modules.before) {
    pictures += Tag("h3", "What " + culprit.pass + " did");
    pictures +=
        DiffFigure(ModuleText(*modules.before), ModuleText(*modules.after), kLinesOfContext);
  }
  pictures += Tag("h3", "The module after it");
  pictures += GraphFigure(*modules.after, NamedIn(culprit.judgement.reason, *modules.after));
  return pictures;
}

std::string BufferPictures(const Trace& trace, const CheckReport& report) {
  // The chart's analyses need each computation to have one caller.
  if (!trace.plan || !IsCallGraphFlat(trace.output())) return "";
  absl::string_view last_buffer_fault;
  for (const CheckedStep& step : report.steps) {
    if (step.judgement.verdict == Verdict::kRefuted && step.property != "equivalence")
      last_buffer_fault = step.judgement.reason;
  }
  const Instructions marked = NamedIn(last_buffer_fault, trace.output());
  return "<h3>Buffers</h3>\n" + BufferChart(trace.output(), *trace.plan, marked);
}

// Such a trial would do the same to this process.
bool KillsItsProcess(const Failure& failure) {
  return failure.property == "crash" || failure.property == "hang" || failure.property == "memory";
}

}  // namespace

std::string CheckSection(const std::string& title, const Trace* trace, const CheckReport& report) {
  const CheckedStep* culprit = report.culprit();
  const absl::string_view verdict = Name(report.verdict());
  std::string section;
  if (!title.empty()) section += Tag("h2", title);
  if (culprit) {
    section += Tag("p", absl::StrCat(verdict, ": the culprit is ", culprit->pass),
                   /*css_class=*/verdict);
    section += Tag("pre", culprit->judgement.reason);
  } else {
    section += Tag("p", verdict, /*css_class=*/verdict);
  }
  section += "\n";

  // The pictures of a fault come before the table, and those of a sound module after it.
  const CheckedStep* with_region = StepWithRegionToDraw(report);
  if (with_region) {
    section += RegionPictures(with_region->pass, *with_region->judgement.region);
  } else if (trace && culprit) {
    section += CulpritPictures(*trace, report, *culprit);
    section += BufferPictures(*trace, report);
  }
  section += Notes(report);
  section += StepTable(report);
  if (trace && !culprit) {
    section += Tag("h3", "The compiled module");
    section += GraphFigure(trace->output(), /*marked=*/{});
    section += BufferPictures(*trace, report);
  }
  return section;
}

std::string ReplaySection(const std::string& title, const Trial& trial, const TrialResult& result,
                          const std::vector<Pass>& own_passes) {
  const std::optional<Failure>& failure = result.failure;
  std::string checks;
  bool checks_name_a_culprit = false;
  if (!failure || !KillsItsProcess(*failure)) {
    const auto draw = [&](const Trace& trace, const CheckReport& report) {
      checks = CheckSection(/*title=*/"", &trace, report);
      checks_name_a_culprit = report.culprit() != nullptr;
    };
    RunTrial(trial, {.own_passes = own_passes, .run_native_code = false, .checked = draw})
        .IgnoreError();
  }
  std::string section = Tag("h2", title);
  if (failure && (!checks_name_a_culprit || trial.target == FuzzTarget::kXla)) {
    section += Tag("p", failure->culprit + " fails " + failure->property, "refuted");
    section += Tag("pre", failure->seen);
  }
  absl::StrAppend(&section, checks, "<details><summary>The module as given</summary>",
                  Tag("pre", trial.module), "</details>\n");
  return section;
}

}  // namespace hlov
