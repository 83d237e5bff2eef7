#include "hlov/cli/report/check_page.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "hlov/cli/report/buffer_chart.h"
#include "hlov/cli/report/html.h"
#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/base/files.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/ir/source_line.h"
#include "hlov/core/text/dot.h"
#include "hlov/core/text/printer.h"

namespace hlov {
namespace {

using html::Tag;
using Instructions = std::set<const Instruction*>;

constexpr int kLinesOfContext = 3;
constexpr int kWholeText = 1'000'000;
constexpr int64_t kMaxDiffLines = 400;

std::string StepTable(const CheckReport& report) {
  std::string rows;
  for (const CheckedStep& step : report.steps) {
    const Judgement& judgement = step.judgement;
    if (!step.changed && judgement.verdict == Verdict::kProved) continue;
    absl::StrAppend(&rows, "<tr>", Tag("td", Name(judgement.verdict), Name(judgement.verdict)),
                    Tag("td", step.property), "<td>", html::Escape(step.pass),
                    judgement.reason.empty() || judgement.verdict == Verdict::kRefuted
                        ? ""
                        : Tag("pre", judgement.reason),
                    "</td></tr>\n");
  }
  return absl::StrCat(
      "<h3>Steps that changed the module</h3>\n<table "
      "class=\"steps\"><tr><th>Verdict<th>Property<th>Pass</tr>\n",
      rows, "</table>\n");
}

absl::StatusOr<ProgramOutput> RunDiff(const std::string& before, const std::string& after,
                                      int context) {
  HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
  HLOV_RETURN_IF_ERROR(WriteFile(*folder / "before", before));
  return RunProgram({"diff", "--text", absl::StrCat("--unified=", context), "--label=before",
                     "--label=after", "before", "-"},
                    after, *folder);
}

absl::string_view ClassOfDiffLine(absl::string_view line) {
  switch (line[0]) {
    case '+': return "added";
    case '-': return "removed";
    case '@': return "quiet";
    default: return "";
  }
}

std::string Diff(const std::string& before, const std::string& after, int context) {
  const absl::StatusOr<ProgramOutput> diff = RunDiff(before, after, context);
  if (!diff.ok() || diff->code > 1) return Tag("p", "This needs the diff program.", "quiet");
  if (diff->code == 0) return Tag("p", "The pass changed nothing.");
  const std::vector<absl::string_view> lines = absl::StrSplit(diff->out, '\n', absl::SkipEmpty());
  std::string shown;
  for (const absl::string_view line : absl::MakeConstSpan(lines).subspan(0, kMaxDiffLines))
    shown += Tag("span", line, ClassOfDiffLine(line));
  if (std::ssize(lines) > kMaxDiffLines)
    shown += Tag("span", absl::StrCat(std::ssize(lines) - kMaxDiffLines, " more lines"), "quiet");
  return absl::StrCat("<pre class=\"diff\">", shown, "</pre>\n");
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

// Few enough instructions to read: the marked ones, or else the root, and their neighbours.
Instructions Surroundings(const Module& module, const Instructions& marked) {
  constexpr size_t kMaxShown = 60;
  if (module.instruction_count() <= static_cast<int64_t>(kMaxShown)) return {};
  Instructions shown = marked.empty() ? Instructions{module.entry()->root()} : marked;
  for (size_t before = 0; std::exchange(before, shown.size()) < shown.size();) {
    const Instructions inner = shown;
    for (const Computation* computation : module.PostOrder()) {
      for (const Instruction* op : computation->instructions()) {
        for (const Instruction* operand : op->operands) {
          if (shown.size() < kMaxShown && (inner.contains(op) || inner.contains(operand)))
            shown.insert({op, operand});
        }
      }
    }
  }
  return shown;
}

std::string Graph(const Module& module, const Instructions& marked) {
  const absl::StatusOr<ProgramOutput> drawn =
      RunProgram({"dot", "-Tsvg"}, DotText(module, marked, Surroundings(module, marked)));
  if (!drawn.ok() || drawn->code != 0 || !absl::StrContains(drawn->out, "<svg"))
    return Tag("p", "The graph needs the dot program of Graphviz.", "quiet");
  return absl::StrCat("<figure class=\"graph\">", drawn->out.substr(drawn->out.find("<svg")),
                      "</figure>\n");
}

// The modules before and after the culprit, which is the nth step of its name.
std::pair<const Module*, const Module*> Around(const Trace& trace, const CheckReport& report,
                                               const CheckedStep& culprit) {
  int earlier = 0;
  for (const CheckedStep* step = report.steps.data(); step <= &culprit; ++step)
    earlier += step->pass == culprit.pass && step->property == "equivalence" ? 1 : 0;
  const Module* before = trace.input.get();
  for (const Trace::Step& step : trace.steps) {
    if (step.pass == culprit.pass && --earlier == 0) return {before, step.module.get()};
    before = step.module.get();
  }
  return {nullptr, culprit.pass == kBufferAssignmentStep ? &trace.output() : trace.input.get()};
}

// Its instructions have the modules' names, and the diff has their source lines as comments.
std::string RegionPictures(const std::string& pass, const RegionPair& region) {
  const auto text = [](const Module& side) {
    std::string lines;
    for (const Computation* computation : side.PostOrder()) {
      if (computation != side.entry()) absl::StrAppend(&lines, computation->name(), ":\n");
      for (const Instruction* op : computation->instructions()) {
        const std::string source = SourceLine(*op);
        absl::StrAppend(&lines, computation == side.entry() ? "" : "  ", BriefText(*op),
                        source.empty() ? "" : "  // ", source, "\n");
      }
    }
    return lines;
  };
  return absl::StrCat(Tag("h3", "What " + pass + " did in this region"),
                      Diff(text(region.before), text(region.after), /*context=*/kWholeText),
                      "<div class=\"sides\"><div>", Tag("h4", "Before"),
                      Graph(region.before, {region.before.entry()->root()}), "</div><div>",
                      Tag("h4", "After"), Graph(region.after, {region.after.entry()->root()}),
                      "</div></div>\n");
}

// The culprit, or else the first step that shows a region.
const CheckedStep* StepToDraw(const CheckReport& report) {
  if (report.culprit()) return report.culprit();
  const auto first =
      absl::c_find_if(report.steps, [](const CheckedStep& step) { return step.judgement.region; });
  return first == report.steps.end() ? nullptr : &*first;
}

std::string Notes(const CheckReport& report) {
  std::string drift;
  for (const Drift& each : report.drift) drift += Tag("li", DriftText(each));
  std::string gaps;
  for (const Unchecked& gap : report.unchecked) gaps += Tag("li", gap.what + ": " + gap.reason);
  return absl::StrCat(
      drift.empty() ? "" : "<h3>Drift on your inputs</h3>\n<ul>" + drift + "</ul>\n",
      gaps.empty() ? "" : "<h3>Unchecked</h3>\n<ul>" + gaps + "</ul>\n");
}

std::string Pictures(const Trace& trace, const CheckReport& report) {
  const CheckedStep* culprit = report.culprit();
  const auto [before, after] =
      culprit ? Around(trace, report, *culprit)
              : std::pair<const Module*, const Module*>(nullptr, &trace.output());
  std::string body =
      before ? absl::StrCat(Tag("h3", "What " + culprit->pass + " did"),
                            Diff(ModuleText(*before), ModuleText(*after), kLinesOfContext))
             : "";
  absl::StrAppend(
      &body, Tag("h3", culprit ? "The module after it" : "The compiled module"),
      Graph(*after, culprit ? NamedIn(culprit->judgement.reason, *after) : Instructions()));
  // The chart's analyses need each computation to have one caller.
  if (!trace.plan || !IsCallGraphFlat(trace.output())) return body;
  std::string reasons;
  for (const CheckedStep& step : report.steps) {
    if (step.judgement.verdict == Verdict::kRefuted && step.property != "equivalence")
      reasons = step.judgement.reason;
  }
  return absl::StrCat(body, "<h3>Buffers</h3>\n",
                      BufferChart(trace.output(), *trace.plan, NamedIn(reasons, trace.output())));
}

}  // namespace

std::string CheckSection(const std::string& title, const Trace* trace, const CheckReport& report) {
  const CheckedStep* culprit = report.culprit();
  const absl::string_view verdict = Name(report.verdict());
  const CheckedStep* drawn = StepToDraw(report);
  const bool has_region = drawn && drawn->judgement.region;
  return absl::StrCat(
      title.empty() ? "" : Tag("h2", title),
      Tag("p", absl::StrCat(verdict, culprit ? ": the culprit is " + culprit->pass : ""), verdict),
      culprit ? Tag("pre", culprit->judgement.reason) : "", "\n",
      has_region ? RegionPictures(drawn->pass, *drawn->judgement.region) : "",
      trace && culprit && !has_region ? Pictures(*trace, report) : "", Notes(report),
      StepTable(report), trace && !culprit ? Pictures(*trace, report) : "");
}

std::string ReplaySection(const std::string& title, const Trial& trial, const TrialResult& result,
                          const std::vector<Pass>& own_passes) {
  const Failure failure = result.failure.value_or(Failure{});
  std::string checks;
  bool blamed = false;
  if (failure.property != "crash" && failure.property != "hang" && failure.property != "memory") {
    const auto draw = [&](const Trace& trace, const CheckReport& report) {
      checks = CheckSection("", &trace, report);
      blamed = report.culprit() != nullptr;
    };
    RunTrial(trial, {.own_passes = own_passes, .run_native_code = false, .checked = draw})
        .IgnoreError();
  }
  const std::string seen =
      absl::StrCat(Tag("p", failure.culprit + " fails " + failure.property, "refuted"),
                   Tag("pre", failure.seen));
  return absl::StrCat(Tag("h2", title),
                      result.failure && (!blamed || trial.target == FuzzTarget::kXla) ? seen : "",
                      checks, "<details><summary>The module as given</summary>",
                      Tag("pre", trial.module), "</details>\n");
}

}  // namespace hlov
