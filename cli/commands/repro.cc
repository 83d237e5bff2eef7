#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/cli/findings.h"
#include "hlov/cli/report/check_page.h"
#include "hlov/cli/report/html.h"
#include "hlov/cli/report/junit.h"
#include "hlov/core/base/files.h"
#include "hlov/fuzz/campaign/worker.h"

namespace hlov::cli {
namespace {

struct ReproFlags {
  std::vector<std::string> findings;
  DumpSelection selection;
  std::string junit;
  std::string report;
  std::string pass_command;
};

void Declare(FlagSet& set, ReproFlags& flags) {
  set.Add("findings", flags.findings,
          "Files that `hlov fuzz` or `hlov reduce` wrote, folders of them, or a dump by XLA")
      .Required();
  AddDumpSelection(set, flags.selection);
  AddJunit(set, flags.junit);
  AddReport(set, flags.report);
  AddPassCommand(set, flags.pass_command);
}

// If it has neither a failure nor a reason to be undecided, the fault is gone.
struct Replay {
  std::string file;
  std::optional<Failure> failure;
  std::optional<std::string> why_undecided;
  // Its part of the page, if one was asked for.
  std::string section;
};

absl::StatusOr<std::vector<Replay>> ReplayAll(const ReproFlags& flags, const Context& context) {
  const std::vector<Pass> extra_passes = ExtraPasses(context, flags.pass_command);
  Worker worker({.own_passes = extra_passes});
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFindings(flags.findings));
  std::vector<Replay> replays;
  for (const std::string& file : files) {
    HLOV_ASSIGN_OR_RETURN(const Finding finding, LoadFindingOrDump(file, flags.selection));
    HLOV_RETURN_IF_ERROR(
        Prefixed(CheckPassesExist(finding, extra_passes, flags.pass_command), file, ": "));
    const absl::StatusOr<TrialResult> result = worker.Run(finding.trial);
    HLOV_RETURN_IF_ERROR(Prefixed(result.status(), file, ": "));
    Replay replay{.file = file, .failure = result->failure};
    if (!result->failure && !ShowsItIsGone(finding, *result))
      replay.why_undecided = result->skipped;
    if (!flags.report.empty())
      replay.section = ReplaySection(file, finding.trial, *result, extra_passes);
    replays.push_back(std::move(replay));
  }
  return replays;
}

std::string ReplaysText(const std::vector<Replay>& replays) {
  if (replays.empty()) return "no findings\n";
  std::string text;
  for (const Replay& replay : replays) {
    absl::StrAppend(&text, replay.file, ": ");
    if (replay.failure) {
      absl::StrAppend(&text, replay.failure->culprit, " fails ", replay.failure->property, ": ",
                      replay.failure->seen, "\n");
    } else if (replay.why_undecided) {
      absl::StrAppend(&text, "undecided: ", *replay.why_undecided, "\n");
    } else {
      absl::StrAppend(&text, "no fault\n");
    }
  }
  return text;
}

Json ReplaysJson(const std::vector<Replay>& replays) {
  Json first_culprit;
  Json entries = Json::array();
  for (const Replay& replay : replays) {
    Json entry = {{"file", replay.file}, {"reproduced", replay.failure.has_value()}};
    if (replay.failure) {
      entry["culprit"] = replay.failure->culprit;
      entry["property"] = replay.failure->property;
      entry["reason"] = replay.failure->seen;
      if (first_culprit.is_null()) first_culprit = replay.failure->culprit;
    }
    if (replay.why_undecided) entry["undecided"] = *replay.why_undecided;
    entries.push_back(std::move(entry));
  }
  return {{"culprit", first_culprit}, {"findings", entries}};
}

std::string ReplaysJunit(const std::vector<Replay>& replays) {
  std::vector<JunitCase> cases;
  for (const Replay& replay : replays) {
    cases.push_back({.name = replay.file});
    if (replay.failure) cases.back().failure = replay.failure->seen;
  }
  return JunitText("hlov repro", cases);
}

std::string ReplaysPage(const std::vector<Replay>& replays) {
  std::string sections;
  for (const Replay& replay : replays) sections += replay.section;
  return html::Page("hlov repro", sections);
}

ExitCode ExitCodeOf(const std::vector<Replay>& replays) {
  ExitCode code = kFine;
  for (const Replay& replay : replays) {
    if (replay.failure) return kFault;
    if (replay.why_undecided) code = kUndecided;
  }
  return code;
}

Outcome Execute(const ReproFlags& flags, const Context& context) {
  CommandFiles files{.reads = flags.findings, .writes = {flags.report, flags.junit}};
  files.reads.push_back(flags.selection.inputs_file);
  HLOV_RETURN_IF_ERROR(CheckNoInputIsOverwritten(files));
  HLOV_ASSIGN_OR_RETURN(const std::vector<Replay> replays, ReplayAll(flags, context));
  if (!flags.junit.empty()) HLOV_RETURN_IF_ERROR(WriteFile(flags.junit, ReplaysJunit(replays)));
  if (!flags.report.empty()) HLOV_RETURN_IF_ERROR(WriteFile(flags.report, ReplaysPage(replays)));
  context.printer.Print(ReplaysJson(replays), ReplaysText(replays));
  return ExitCodeOf(replays);
}

}  // namespace

Command ReproCommand() {
  return MakeCommand({.name = "repro",
                      .summary = "Replay findings, or run a dump on XLA",
                      .details = "Exits 1 while any of them still shows a fault."},
                     Declare, Execute);
}

}  // namespace hlov::cli
