// The work runs on other threads, while this one prints verdicts and watches the clock.
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include <future>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/cli/dumps.h"
#include "hlov/cli/interrupt.h"
#include "hlov/cli/jax_program.h"
#include "hlov/cli/proof_flags.h"
#include "hlov/cli/report/check_output.h"
#include "hlov/cli/report/check_page.h"
#include "hlov/cli/report/html.h"
#include "hlov/cli/report/progress_line.h"
#include "hlov/core/base/files.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/runtime/timing.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov::cli {
namespace {

// In a dump with more modules, only those with a fault get pictures.
constexpr size_t kMaxModulesDrawn = 4;
// Short enough that verdicts and Ctrl-C seem to act at once.
constexpr auto kPollInterval = std::chrono::milliseconds(50);

struct CheckFlags {
  // A module, or the folder of a dump.
  std::string path;
  std::string dump_to;
  std::string only;
  std::string target;
  CodeOptions code;
  std::string report;
  // Zero is no limit.
  double seconds = 0;
  ProofFlags proof;
};

void Declare(FlagSet& set, CheckFlags& flags) {
  set.Add("module", flags.path, "A file of HLO text, or a folder that XLA or hlov has dumped to");
  set.Add("--dump-to", flags.dump_to, "With a program after --, keep its dump in this folder");
  set.Add("--only", flags.only, "In a dump, check only the modules whose name holds this text");
  set.Add("--target", flags.target, "Whose pipeline to check; cpu unless given")
      .OneOf({"cpu", "gpu"});
  AddCodeFlags(set, flags.code);
  AddReport(set, flags.report);
  AddTime(set, flags.seconds, "Stop after this long, such as 30s or 10m. What is left is unknown");
  AddJobs(set, flags.proof.jobs, "Threads");
  AddProofFlags(set, flags.proof);
}

// The steps of one module.
struct Compilation {
  // Empty for hlov's compilation of a single file.
  std::string name;
  // A dump's modules are read only when their turn comes, since all may not fit in memory.
  std::function<absl::StatusOr<Trace>()> load;
  std::optional<Leaves> inputs;
  // The same goes for the inputs that a dump holds.
  std::function<absl::StatusOr<std::optional<Leaves>>()> load_kept_inputs = [] {
    return std::nullopt;
  };
};

absl::StatusOr<std::vector<Compilation>> CompilationsInDump(const CheckFlags& flags) {
  const DumpSelection selection{.name_part = flags.only, .inputs_file = flags.proof.arguments.file};
  HLOV_ASSIGN_OR_RETURN(const std::vector<ChosenModule> chosen,
                        ChooseModules(flags.path, selection));
  std::vector<Compilation> compilations;
  for (const ChosenModule& module : chosen) {
    compilations.push_back(
        {.name = module.dump.name,
         .load = [dump = module.dump] { return ReadDump(dump); },
         .inputs = module.inputs,
         .load_kept_inputs = [dump = module.dump] { return LoadKeptInputs(dump); }});
  }
  return compilations;
}

absl::StatusOr<std::vector<Compilation>> ListCompilations(const CheckFlags& flags) {
  if (IsFolder(flags.path)) return CompilationsInDump(flags);
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.path));
  std::vector<Compilation> compilations(1);
  if (!flags.proof.arguments.file.empty()) {
    HLOV_ASSIGN_OR_RETURN(compilations[0].inputs, LoadArguments(module, flags.proof.arguments));
  }
  const Shape argument_shapes = ArgumentShapes(module);
  // The passes also take a module that cannot be compiled.
  Module prepared = module.Clone();
  if (PrepareToCompile(prepared).ok()) module = std::move(prepared);
  if (std::optional<Leaves>& inputs = compilations[0].inputs; inputs && !argument_shapes.is_plain())
    inputs = PadAndAppendSizes(*inputs, argument_shapes, PaddedEntry::Of(module).arguments);
  const Pipeline pipeline = PipelineFor(CompileOptionsFor(flags.target, flags.code));
  HLOV_ASSIGN_OR_RETURN(Trace trace, RunTraced(pipeline, std::move(module)));
  compilations[0].load = [trace = std::move(trace)] { return trace; };
  return compilations;
}

CheckReport UnknownReport(std::string reason, bool is_done) {
  CheckReport report;
  report.steps.push_back({.pass = "input",
                          .property = "equivalence",
                          .judgement = {Verdict::kUnknown, std::move(reason)},
                          .is_done = is_done});
  return report;
}

class CheckRun {
 public:
  CheckRun(std::vector<Compilation> compilations, const CheckOptions& options,
           const CheckFlags& flags, const Printer& printer)
      : compilations_(std::move(compilations)),
        options_(options),
        flags_(flags),
        printer_(printer),
        checker_(options.jobs) {
    for (const Compilation& compilation : compilations_) {
      modules_.push_back({.name = compilation.name,
                          .report = UnknownReport("it was not checked", /*is_done=*/false)});
    }
  }

  // The other methods may be called meanwhile, from one other thread.
  void CheckAll() {
    checker_.workers().ForEach(std::ssize(compilations_), [&](int64_t i) { CheckOne(i); });
  }

  void ShowProgress(ProgressLine& progress, double seconds) {
    const std::lock_guard lock(mutex_);
    const std::string new_verdicts = printer_.prints_json ? "" : stream_.Next(modules_);
    if (!new_verdicts.empty()) {
      progress.Clear();
      std::cout << new_verdicts << std::flush;
    }
    progress.Show(absl::StrFormat("%.0f s: %s", seconds, ProgressText()));
  }

  // Closes the reports as they are. `why_stopped` explains the steps that have no verdict.
  Outcome Conclude(absl::string_view why_stopped) {
    std::vector<ModuleReport> modules = Snapshot();
    std::string sections;
    for (size_t i = 0; i < modules.size(); ++i) {
      if (!modules[i].is_finished) CloseUnfinished(modules[i], compilations_[i], why_stopped);
      sections += modules[i].section;
    }
    if (!flags_.report.empty())
      HLOV_RETURN_IF_ERROR(WriteFile(flags_.report, html::Page("hlov check", sections)));
    std::string text = stream_.Next(modules) + SummaryText(modules);
    const ModuleReport* at_fault = ModuleAtFault(modules);
    if (at_fault)
      HLOV_RETURN_IF_ERROR(SaveWitness(at_fault->report.culprit()->judgement, flags_.proof, text));
    printer_.Print(ReportJson(modules), text);
    if (at_fault) return kFault;
    return VerdictOf(modules) == Verdict::kUnknown ? kUndecided : kFine;
  }

 private:
  std::vector<ModuleReport> Snapshot() {
    const std::lock_guard lock(mutex_);
    return modules_;
  }

  // The mutex must be held.
  std::string ProgressText() const {
    if (modules_.size() == 1) {
      const std::vector<CheckedStep>& steps = modules_[0].report.steps;
      const int64_t done =
          absl::c_count_if(steps, [](const CheckedStep& step) { return step.is_done; });
      return absl::StrCat(done, " of ", steps.size(), " steps");
    }
    const int64_t finished =
        absl::c_count_if(modules_, [](const ModuleReport& module) { return module.is_finished; });
    return absl::StrCat(finished, " of ", modules_.size(), " modules");
  }

  // The module's part of the page. Without a trace it has no pictures.
  std::string Section(const Compilation& compilation, const Trace* trace,
                      const CheckReport& report) const {
    if (flags_.report.empty()) return "";
    const std::string& title = compilation.name.empty() ? flags_.path : compilation.name;
    return CheckSection(title, trace, report);
  }

  void CloseUnfinished(ModuleReport& module, const Compilation& compilation,
                       absl::string_view why) const {
    for (CheckedStep& step : module.report.steps) {
      if (!step.is_done) step.judgement.reason = std::string(why);
      step.is_done = true;
    }
    if (compilation.inputs)
      module.report.unchecked.push_back({.what = std::string(kDrift), .reason = std::string(why)});
    module.is_finished = true;
    module.section = Section(compilation, /*trace=*/nullptr, module.report);
  }

  CheckReport CheckTrace(int64_t number, const Trace& trace) {
    if (trace.steps.empty() && !trace.plan && trace.unreadable.empty()) {
      CheckReport report =
          UnknownReport("the dump has only one state of this module", /*is_done=*/true);
      report.unchecked = trace.unchecked;
      return report;
    }
    CheckOptions options = options_;
    options.first_input = compilations_[number].inputs;
    absl::Status inputs_status;
    if (!options.first_input) {
      absl::StatusOr<std::optional<Leaves>> kept = compilations_[number].load_kept_inputs();
      inputs_status = kept.status();
      options.first_input = std::move(kept).value_or(std::nullopt);
    }
    const auto publish = [&](const CheckReport& partial) {
      const std::lock_guard lock(mutex_);
      modules_[number].report = partial;
    };
    CheckReport report = checker_.Check(trace, options, publish);
    if (!inputs_status.ok())
      report.unchecked.push_back(
          {.what = std::string(kDrift), .reason = std::string(inputs_status.message())});
    return report;
  }

  void CheckOne(int64_t number) {
    const Compilation& compilation = compilations_[number];
    ModuleReport module{.name = compilation.name, .is_finished = true};
    const absl::StatusOr<Trace> trace = compilation.load();
    const Trace* drawn = nullptr;
    if (trace.ok()) {
      module.report = CheckTrace(number, *trace);
      if (compilations_.size() <= kMaxModulesDrawn || module.report.culprit()) drawn = &*trace;
    } else {
      // One module that cannot be read does not keep the others from being checked.
      module.report = UnknownReport(std::string(trace.status().message()), /*is_done=*/true);
    }
    module.section = Section(compilation, drawn, module.report);
    const std::lock_guard lock(mutex_);
    modules_[number] = std::move(module);
  }

  const std::vector<Compilation> compilations_;
  const CheckOptions options_;
  const CheckFlags& flags_;
  const Printer& printer_;
  Checker checker_;
  VerdictStream stream_;
  std::mutex mutex_;
  // By compilation. The mutex guards it.
  std::vector<ModuleReport> modules_;
};

std::optional<absl::string_view> ReasonToStop(const CheckFlags& flags, double seconds) {
  if (WasInterrupted()) return "the check was interrupted";
  if (flags.seconds > 0 && seconds >= flags.seconds) return "the time was up";
  return std::nullopt;
}

Outcome CheckPath(const CheckFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(CheckNoInputIsOverwritten({.reads = {flags.path, flags.proof.arguments.file},
                                                  .writes = {flags.report, flags.proof.witness}}));
  const Stopwatch stopwatch;
  CatchInterrupts();
  HLOV_ASSIGN_OR_RETURN(CheckOptions options, CheckOptionsFor(flags.proof));
  options.finds_drift = true;
  HLOV_ASSIGN_OR_RETURN(std::vector<Compilation> compilations, ListCompilations(flags));
  CheckRun run(std::move(compilations), options, flags, context.printer);
  std::future<void> work = std::async(std::launch::async, [&] { run.CheckAll(); });
  ProgressLine progress;
  while (work.wait_for(kPollInterval) != std::future_status::ready) {
    const double seconds = stopwatch.milliseconds() / 1000;
    run.ShowProgress(progress, seconds);
    const std::optional<absl::string_view> reason = ReasonToStop(flags, seconds);
    if (!reason) continue;
    progress.Clear();
    // A solver or a compiler cannot be stopped halfway, so the process ends without waiting for
    // them.
    std::_Exit(context.printer.Finish(run.Conclude(*reason)));
  }
  work.get();
  progress.Clear();
  return run.Conclude(/*why_stopped=*/"");
}

Outcome CheckProgram(CheckFlags flags, const Context& context) {
  HLOV_ASSIGN_OR_RETURN(const auto scratch, MakeTemporaryFolder());
  HLOV_ASSIGN_OR_RETURN(
      flags.path, PrepareDumpFolder(flags.dump_to.empty() ? scratch->string() : flags.dump_to));
  HLOV_ASSIGN_OR_RETURN(const int code, RunDumping(context.program, flags.path));
  const std::string ending = absl::StrCat(context.program[0], " exited with ", code);
  if (std::filesystem::is_empty(flags.path)) return Invalid(ending, ", and XLA compiled nothing");
  HLOV_ASSIGN_OR_RETURN(const ExitCode outcome, CheckPath(flags, context));
  if (outcome == kFault && flags.dump_to.empty())
    std::cerr << "--dump-to keeps the dump, for `hlov reduce`.\n";
  if (code == 0) return outcome;
  std::cerr << ending << ", so it may have more compilations than these.\n";
  return outcome == kFault ? kFault : kUndecided;
}

Outcome Execute(const CheckFlags& flags, const Context& context) {
  if (flags.path.empty() == context.program.empty())
    return Invalid("check takes a module or a dump, or else a program after --");
  if (!context.program.empty()) return CheckProgram(flags, context);
  if (!flags.dump_to.empty()) return Invalid("--dump-to is for a program after --");
  return CheckPath(flags, context);
}

}  // namespace

Command CheckCommand() {
  return MakeCommand({.name = "check",
                      .summary = "Check every step of compiling a module, or of a dump by XLA",
                      .details = absl::StrCat(
                          "`hlov check -- python train.py` runs a JAX program, and checks what XLA "
                          "compiles for it.\n",
                          kVerdictsHelp, "Exits 1 for refuted, 3 for unknown, and otherwise 0.")},
                     Declare, Execute);
}

}  // namespace hlov::cli
