// gen, fuzz, merge, reduce and repro.
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <iostream>

#include "hlov/cli/dumps.h"
#include "hlov/cli/io.h"
#include "hlov/cli/junit.h"
#include "hlov/cli/report/campaign_page.h"
#include "hlov/cli/report/check_page.h"
#include "hlov/cli/report/html.h"
#include "hlov/cli/report/progress_line.h"
#include "hlov/core/base/files.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/campaign/campaign.h"
#include "hlov/fuzz/campaign/worker.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/fuzz/trial/command_pass.h"
#include "hlov/fuzz/trial/gpu_cases.h"
#include "hlov/fuzz/xla/dump_finding.h"

namespace hlov::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

absl::StatusOr<Finding> LoadFinding(const std::string& path) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseFinding(text, path);
}

// A folder with findings in it is none, whatever else it holds.
bool IsDump(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error) || !ListDump(path).ok()) return false;
  const std::vector<std::filesystem::path> files =
      ListFiles(path).value_or(std::vector<std::filesystem::path>{});
  return absl::c_none_of(files, [](const std::filesystem::path& file) {
    return file.extension() == ".hlo" && LoadFinding(file).ok();
  });
}

absl::StatusOr<Finding> LoadDump(const std::string& folder, const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(std::vector<ChosenModule> chosen, ChooseModules(folder, flags));
  std::erase_if(chosen,
                [&](const ChosenModule& each) { return !flags.inputs.empty() && !each.inputs; });
  if (chosen.size() > 1) {
    return Invalid(folder, " has ", chosen.size(), " such modules, from ", chosen.front().dump.name,
                   " to ", chosen.back().dump.name, "; pick one with --only");
  }
  return FindingFromDump(chosen[0].dump, chosen[0].inputs);
}

absl::StatusOr<Finding> LoadFindingOrDump(const std::string& path, const Flags& flags) {
  if (IsDump(path)) return LoadDump(path, flags);
  if (!flags.inputs.empty() || !flags.only.empty())
    return Invalid(path, " is no dump, and --inputs and --only are for dumps");
  return LoadFinding(path);
}

// A finding is data, so it names no command for hlov to run.
absl::Status CheckPassesExist(const Finding& finding, const Flags& flags) {
  if (flags.pass_command.empty() && absl::c_linear_search(finding.trial.passes, kCommandPassName))
    return Invalid("this finding is about an outside program; name that again with --pass-command");
  if (!flags.pass_command.empty()) HLOV_RETURN_IF_ERROR(CheckCommandStarts(flags.pass_command));
  return PipelineOf(finding.trial.passes, {}, flags.own_passes).status();
}

Outcome ReportCampaign(const Flags& flags, const CampaignReport& report,
                       const std::filesystem::path& out, Json json, std::string text) {
  Json verdicts = {{"proved", 0}, {"tested", 0}, {"unknown", 0}, {"refuted", 0}};
  Json steps = Json::object();
  for (const auto& [step, count] : report.verdicts) {
    const std::string verdict(Name(step.verdict));
    steps[step.pass][step.property][verdict] = count;
    verdicts[verdict] = verdicts.value(verdict, int64_t{0}) + count;
  }
  absl::StrAppendFormat(&text,
                        "%d modules in %.1f s%s\nsteps that changed a module:", report.modules,
                        report.seconds, report.finished ? "" : ", unfinished");
  for (const auto& [verdict, count] : verdicts.items())
    absl::StrAppend(&text, verdict == "proved" ? " " : ", ", count.dump(), " ", verdict);
  for (const auto& [reason, count] : report.skipped)
    absl::StrAppend(&text, "\nskipped ", count, ": ", reason);
  absl::StrAppend(&text, "\n", report.findings(),
                  report.findings() == 1 ? " finding\n" : " findings\n");

  Json causes = Json::array();
  std::vector<JunitCase> cases = {{absl::StrCat(report.modules, " modules")}};
  for (const auto& [name, cause] : report.causes) {
    std::vector<std::string> files;
    for (const std::string& file : cause.files) files.push_back(out / file);
    const Failure& first = cause.first;
    causes.push_back({{"culprit", first.culprit},
                      {"property", first.property},
                      {"count", cause.count},
                      {"files", files}});
    absl::StrAppend(&text, "  ", cause.count, " in ", (out / name).string(), ": ",
                    first.seen.substr(0, first.seen.find('\n')), "\n");
    cases.push_back({name, absl::StrCat(first.seen, "\n", absl::StrJoin(files, "\n"))});
  }
  json.update({{"modules", report.modules},
               {"seconds", report.seconds},
               {"finished", report.finished},
               {"findings", report.findings()},
               {"causes", causes},
               {"skipped", report.skipped},
               {"verdicts", verdicts},
               {"steps", steps}});
  if (!flags.junit.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(flags.junit, JunitText("hlov fuzz", cases)));
  if (!flags.report.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(flags.report, CampaignPage(report, out)));
  Print(flags, json, text);
  return !report.causes.empty() ? kFault : report.finished ? kFine : kUndecided;
}

absl::StatusOr<std::vector<std::string>> FindingFiles(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (std::error_code error; !std::filesystem::is_directory(path, error) || IsDump(path)) {
      files.push_back(path);
      continue;
    }
    HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> inside, ListFiles(path));
    absl::c_copy_if(inside, std::back_inserter(files),
                    [](const std::filesystem::path& file) { return file.extension() == ".hlo"; });
  }
  return files;
}

struct Reduction {
  // As text.
  std::string original;
  std::string reduced;
  std::optional<Failure> failure;
};

absl::StatusOr<Reduction> ReduceInto(const std::string& output, const Flags& flags) {
  ProgressLine line;
  // An error in saving shows again at the end. A pipe is written only then.
  std::error_code error;
  const bool saves_as_it_goes = !std::filesystem::is_other(output, error);
  const ReduceProgress progress = [&](const Finding& smaller) {
    line.Show(absl::StrCat(absl::c_count(smaller.trial.module, '\n'), " lines"));
    if (!saves_as_it_goes) return;
    (flags.test.empty() ? SaveFindingAlone(output, smaller)
                        : WriteFile(output, smaller.trial.module))
        .IgnoreError();
  };
  if (flags.test.empty()) {
    const absl::StatusOr<Finding> finding = LoadFindingOrDump(flags.module, flags);
    if (!finding.ok() && absl::IsInvalidArgument(finding.status()) && !IsDump(flags.module))
      return Invalid(finding.status().message(), "\nTo reduce any other module, give --test.");
    HLOV_RETURN_IF_ERROR(finding.status());
    HLOV_RETURN_IF_ERROR(CheckPassesExist(*finding, flags));
    HLOV_ASSIGN_OR_RETURN(const Finding reduced,
                          ReduceFinding(*finding, {.own_passes = flags.own_passes}, progress));
    HLOV_RETURN_IF_ERROR(SaveFinding(output, reduced));
    return Reduction{finding->trial.module, reduced.trial.module, reduced.failure};
  }
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.module));
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, flags.module));
  const std::string name =
      flags.module == "-" ? "module.hlo" : std::filesystem::path(flags.module).filename().string();
  HLOV_ASSIGN_OR_RETURN(const Module reduced,
                        ReduceAgainstCommand(std::move(module), name, flags.test, progress));
  HLOV_RETURN_IF_ERROR(WriteFile(output, ModuleText(reduced)));
  return Reduction{text, ModuleText(reduced)};
}

}  // namespace

Outcome Gen(const Flags& flags) {
  HLOV_RETURN_IF_ERROR(MakeDirectories(flags.out));
  for (int64_t number = 0, written = 0; written < flags.count; ++number) {
    const std::string stem =
        std::filesystem::path(flags.out) / absl::StrFormat("%d-%06d", flags.seed, number);
    const uint64_t seed = ModuleSeed(flags.seed, number);
    HLOV_ASSIGN_OR_RETURN(
        const bool fit,
        flags.target.empty() ? true : WriteGpuCase(seed, flags.compile.code.backend, stem));
    if (fit) HLOV_RETURN_IF_ERROR(WriteFile(stem + ".hlo", ModuleText(GenerateModule(seed))));
    written += fit ? 1 : 0;
  }
  Print(flags, {{"modules", flags.count}, {"out", flags.out}},
        absl::StrCat("wrote ", flags.count, " modules to ", flags.out, "\n"));
  return kFine;
}

Outcome Fuzz(const Flags& flags) {
  constexpr double kDefaultSeconds = 60;
  CampaignOptions options{
      .seed = flags.campaign_seed,
      .backend = flags.compile.code.backend,
      .passes = flags.passes,
      .seconds = flags.seconds == 0 && flags.count == 0 ? kDefaultSeconds : flags.seconds,
      .modules = flags.count,
      .jobs = flags.jobs == 0 ? AvailableCores() : flags.jobs};
  if (!flags.out.empty()) options.out = flags.out;
  options.trials.own_passes = flags.own_passes;
  options.pass_command = flags.pass_command;
  for (const Pass& pass : flags.own_passes) {
    if (flags.passes.empty()) options.passes.push_back(pass.name);
  }
  if (flags.target == "xla" && (!options.passes.empty() || !flags.backend.empty()))
    return Invalid("--target xla runs XLA's own passes and back end");
  HLOV_ASSIGN_OR_RETURN(options.target,
                        FuzzTargetNamed(flags.target.empty() ? "self" : flags.target));
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::string> known, FindingFiles(flags.known));
  for (const std::string& file : known) {
    HLOV_ASSIGN_OR_RETURN(options.known[file], LoadFinding(file));
  }
  if (!flags.corpus.empty()) {
    std::vector<std::string> unfit;
    HLOV_ASSIGN_OR_RETURN(options.corpus, LoadCorpus(flags.corpus, unfit));
    std::cerr << "the corpus has " << options.corpus.size() << " modules\n";
    if (!unfit.empty())
      std::cerr << unfit.size() << " files were left out; the first gives " << unfit[0] << '\n';
  }
  const std::pair<std::string, std::string> shard =
      absl::StrSplit(flags.shard, absl::MaxSplits('/', 1));
  if (!absl::SimpleAtoi(shard.first, &options.shard) ||
      !absl::SimpleAtoi(shard.second, &options.shards) || options.shard < 0 ||
      options.shard >= options.shards || options.shards > std::numeric_limits<int32_t>::max()) {
    return Invalid("--shard must be I/N with 0 <= I < N, not ", flags.shard);
  }
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  absl::StatusOr<CampaignReport> report;
  {
    ProgressLine line;
    options.progress = [&](const CampaignReport& so_far) {
      line.Show(absl::StrFormat("%.0f s: %d modules, %d findings", so_far.seconds, so_far.modules,
                                so_far.findings()));
      return interrupted == 0;
    };
    report = RunCampaign(options);
  }
  HLOV_RETURN_IF_ERROR(report.status());
  return ReportCampaign(flags, *report, options.out, {{"seed", report->seed}},
                        absl::StrCat("seed ", report->seed, ": "));
}

Outcome Merge(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const CampaignReport report,
                        MergeCampaigns({flags.folders.begin(), flags.folders.end()}, flags.out));
  std::string text;
  for (const std::string& gap : report.missing) absl::StrAppend(&text, "missing: ", gap, "\n");
  return ReportCampaign(flags, report, flags.out, {{"missing", report.missing}}, text);
}

Outcome Reduce(const Flags& flags) {
  std::string output = flags.output;
  if (output.empty())
    output = std::filesystem::path(
                 flags.module == "-" ? "module" : std::string(absl::StripSuffix(flags.module, "/")))
                 .replace_extension(".reduced.hlo");
  HLOV_ASSIGN_OR_RETURN(const Reduction reduction, ReduceInto(output, flags));
  const int64_t before = ParseModule(reduction.original)->instruction_count();
  const int64_t after = ParseModule(reduction.reduced)->instruction_count();
  Json json = {{"file", output}, {"instructions_before", before}, {"instructions", after}};
  std::string text = absl::StrCat(output, ": ", after, " instructions, from ", before, "\n");
  if (reduction.failure) {
    json["culprit"] = reduction.failure->culprit;
    absl::StrAppend(&text, "the culprit is ", reduction.failure->culprit, "\n");
  }
  Print(flags, json, text);
  return kFine;
}

Outcome Repro(const Flags& flags) {
  Worker worker({.own_passes = flags.own_passes});
  std::string pictures;
  Json replays = Json::array();
  std::string text;
  ExitCode code = kFine;
  std::vector<JunitCase> cases;
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::string> files, FindingFiles(flags.findings));
  for (const std::string& path : files) {
    HLOV_ASSIGN_OR_RETURN(const Finding finding, LoadFindingOrDump(path, flags));
    HLOV_RETURN_IF_ERROR(Prefixed(CheckPassesExist(finding, flags), path, ": "));
    const absl::StatusOr<TrialResult> result = worker.Run(finding.trial);
    HLOV_RETURN_IF_ERROR(Prefixed(result.status(), path, ": "));
    replays.push_back({{"file", path}, {"reproduced", result->failure.has_value()}});
    cases.push_back({path});
    if (!flags.report.empty())
      pictures += ReplaySection(path, finding.trial, *result, flags.own_passes);
    if (const std::optional<Failure>& failure = result->failure) {
      cases.back().failure = failure->seen;
      replays.back().update({{"culprit", failure->culprit},
                             {"property", failure->property},
                             {"reason", failure->seen}});
      absl::StrAppend(&text, path, ": ", failure->culprit, " fails ", failure->property, ": ",
                      failure->seen, "\n");
      code = kFault;
    } else {
      const bool decided = ShowsItIsGone(finding, *result);
      absl::StrAppend(&text, path, ": ", decided ? "no fault" : "undecided: " + *result->skipped,
                      "\n");
      if (!decided && code == kFine) code = kUndecided;
    }
  }
  if (!flags.junit.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(flags.junit, JunitText("hlov repro", cases)));
  if (!flags.report.empty())
    HLOV_RETURN_IF_ERROR(WriteFile(flags.report, html::Page("hlov repro", pictures)));
  const auto is_reproduced = [](const Json& replay) { return replay["reproduced"].get<bool>(); };
  const auto first = std::find_if(replays.begin(), replays.end(), is_reproduced);
  const Json culprit = first == replays.end() ? Json() : (*first)["culprit"];
  Print(flags, {{"culprit", culprit}, {"findings", replays}},
        files.empty() ? "no findings\n" : text);
  return code;
}

}  // namespace hlov::cli
