// check. The work runs on other threads, while this one prints verdicts and watches the clock.
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <future>
#include <thread>

#include "hlov/cli/dumps.h"
#include "hlov/cli/proof_options.h"
#include "hlov/cli/report/check_output.h"
#include "hlov/cli/report/check_page.h"
#include "hlov/cli/report/html.h"
#include "hlov/cli/report/progress_line.h"
#include "hlov/core/base/files.h"

namespace hlov::cli {
namespace {

// In a dump with more modules, only those with a fault get pictures.
constexpr size_t kMaxModulesDrawn = 4;

volatile std::sig_atomic_t interrupted = 0;

struct Compilation {
  std::string name;
  std::function<absl::StatusOr<Trace>()> load;
  std::optional<Leaves> inputs;
};

CheckReport Undecided(std::string reason, bool is_done) {
  return {{{.pass = "input",
            .property = "equivalence",
            .judgement = {Verdict::kUnknown, std::move(reason)},
            .is_done = is_done}}};
}

absl::StatusOr<std::vector<Compilation>> ListCompilations(const Flags& flags) {
  std::vector<Compilation> list;
  if (std::error_code error; std::filesystem::is_directory(flags.module, error)) {
    HLOV_ASSIGN_OR_RETURN(const std::vector<ChosenModule> chosen,
                          ChooseModules(flags.module, flags));
    for (const ChosenModule& each : chosen)
      list.push_back({each.dump.name, [dump = each.dump] { return ReadDump(dump); }, each.inputs});
    return list;
  }
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  Compilation& own = list.emplace_back();
  if (!flags.inputs.empty()) {
    HLOV_ASSIGN_OR_RETURN(own.inputs, LoadArguments(module, flags));
  }
  HLOV_ASSIGN_OR_RETURN(Trace trace, RunTraced(PipelineFor(flags.compile), std::move(module)));
  own.load = [trace = std::move(trace)] { return trace; };
  return list;
}

class CheckRun {
 public:
  CheckRun(std::vector<Compilation> compilations, const CheckOptions& options, const Flags& flags)
      : compilations_(std::move(compilations)),
        options_(options),
        flags_(flags),
        checker_(options.jobs) {
    for (const Compilation& each : compilations_)
      modules_.push_back({each.name, Undecided("it was not checked", /*is_done=*/false)});
  }

  void Work() {
    checker_.workers().ForEach(std::ssize(compilations_), [&](int64_t i) { CheckOne(i); });
  }

  // Prints what is new.
  void Show(ProgressLine& progress, double seconds) {
    const std::lock_guard lock(mutex_);
    if (const std::string lines = flags_.json ? "" : stream_.Next(modules_); !lines.empty()) {
      progress.Clear();
      std::cout << lines << std::flush;
    }
    int64_t finished = 0;
    int64_t steps = 0;
    int64_t done = 0;
    for (const ModuleReport& module : modules_) {
      finished += module.is_finished ? 1 : 0;
      steps += std::ssize(module.report.steps);
      done += absl::c_count_if(module.report.steps,
                               [](const CheckedStep& each) { return each.is_done; });
    }
    progress.Show(
        modules_.size() == 1
            ? absl::StrFormat("%.0f s: %d of %d steps", seconds, done, steps)
            : absl::StrFormat("%.0f s: %d of %d modules", seconds, finished, modules_.size()));
  }

  // Closes the reports as they are. `why_stopped` explains the steps that have no verdict.
  Outcome Conclude(absl::string_view why_stopped) {
    std::unique_lock lock(mutex_);
    std::vector<ModuleReport> modules = modules_;
    lock.unlock();
    std::string sections;
    for (size_t i = 0; i < modules.size(); ++i) {
      ModuleReport& module = modules[i];
      if (!module.is_finished) Close(module, compilations_[i], why_stopped);
      sections += module.section;
    }
    if (!flags_.report.empty())
      HLOV_RETURN_IF_ERROR(WriteFile(flags_.report, html::Page("hlov check", sections)));
    const ModuleReport* at_fault = ModuleAtFault(modules);
    HLOV_ASSIGN_OR_RETURN(
        const std::string saved,
        SaveWitness(at_fault ? at_fault->report.culprit()->judgement : Proved(), flags_));
    Print(flags_, ReportJson(modules),
          absl::StrCat(stream_.Next(modules), SummaryText(modules), saved));
    if (at_fault) return kFault;
    return VerdictOf(modules) == Verdict::kUnknown ? kUndecided : kFine;
  }

 private:
  std::string Title(const Compilation& compilation) const {
    return compilation.name.empty() ? flags_.module : compilation.name;
  }

  void Close(ModuleReport& module, const Compilation& compilation, absl::string_view why) const {
    for (CheckedStep& step : module.report.steps) {
      if (!step.is_done) step.judgement.reason = std::string(why);
      step.is_done = true;
    }
    if (compilation.inputs)
      module.report.unchecked.push_back({std::string(kDrift), std::string(why)});
    module.is_finished = true;
    if (!flags_.report.empty())
      module.section = CheckSection(Title(compilation), nullptr, module.report);
  }

  // One module that cannot be read does not keep the others from being checked.
  void CheckOne(int64_t number) {
    const Compilation& compilation = compilations_[number];
    const auto publish = [&](const CheckReport& so_far) {
      const std::lock_guard lock(mutex_);
      modules_[number].report = so_far;
    };
    const absl::StatusOr<Trace> trace = compilation.load();
    CheckReport report;
    if (!trace.ok()) {
      report = Undecided(std::string(trace.status().message()), /*is_done=*/true);
    } else if (trace->steps.empty() && !trace->plan && trace->unreadable.empty()) {
      report = Undecided("the dump has only one state of this module", /*is_done=*/true);
      report.unchecked = trace->unchecked;
    } else {
      CheckOptions options = options_;
      options.first_input = compilation.inputs;
      report = checker_.Check(*trace, options, publish);
    }
    const bool is_drawn =
        trace.ok() && (compilations_.size() <= kMaxModulesDrawn || report.culprit());
    std::string section;
    if (!flags_.report.empty())
      section = CheckSection(Title(compilation), is_drawn ? &*trace : nullptr, report);
    const std::lock_guard lock(mutex_);
    modules_[number] = {compilation.name, std::move(report), /*is_finished=*/true,
                        std::move(section)};
  }

  const std::vector<Compilation> compilations_;
  const CheckOptions options_;
  const Flags& flags_;
  Checker checker_;
  VerdictStream stream_;
  std::mutex mutex_;
  std::vector<ModuleReport> modules_;
};

}  // namespace

Outcome Check(const Flags& flags) {
  const auto start = std::chrono::steady_clock::now();
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  HLOV_ASSIGN_OR_RETURN(CheckOptions options, ProofOptions(flags));
  options.finds_drift = true;
  HLOV_ASSIGN_OR_RETURN(std::vector<Compilation> compilations, ListCompilations(flags));
  CheckRun run(std::move(compilations), options, flags);
  std::future<void> work = std::async(std::launch::async, [&] { run.Work(); });
  ProgressLine progress;
  while (work.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    const double seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    run.Show(progress, seconds);
    if (interrupted == 0 && (flags.seconds == 0 || seconds < flags.seconds)) continue;
    progress.Clear();
    // A solver or a compiler cannot be stopped halfway, so the process ends without waiting for
    // them.
    std::_Exit(Finish(
        flags, run.Conclude(interrupted != 0 ? "the check was interrupted" : "the time was up")));
  }
  work.get();
  progress.Clear();
  return run.Conclude("");
}

}  // namespace hlov::cli
