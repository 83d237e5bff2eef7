// Trial number n of a campaign depends only on the seed, the shard, n, and trials long before it
// (steering.h). So the record on disk needs only their examples and the numbers that were started
// and not finished, and a campaign that goes on after an interruption runs just those again.
#include "hlov/fuzz/campaign/campaign.h"

#include <chrono>
#include <deque>
#include <random>

#include "hlov/core/base/files.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/generate/mutator.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/fuzz/trial/command_pass.h"
#include "hlov/fuzz/trial/finding.h"
#include "hlov/fuzz/xla/xla_trial.h"

namespace hlov {
namespace {

using Clock = std::chrono::steady_clock;

struct NumberedTrial {
  int64_t number = 0;
  Trial trial;
  // It comes from the corpus, and may be malformed in ways that only a run shows.
  bool is_mutant = false;
  // It varies an earlier trial.
  bool is_steered = false;
  std::set<absl::string_view> op_names;
};

Module DrawMutant(const std::vector<Module>& corpus, Random& random) {
  Module module = corpus[random.Below(std::ssize(corpus))].Clone();
  const int64_t mutations = random.Between(1, 4);
  for (int64_t i = 0; i < mutations; ++i) Mutate(module, MutationScope::kProgram, random);
  return module;
}

std::set<absl::string_view> OpNamesIn(const Module& module) {
  std::set<absl::string_view> names;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) names.insert(Info(op->opcode).name);
  }
  return names;
}

// Steered trials are much like earlier ones, so most are not.
constexpr int64_t kSteeredOneIn = 4;

Random RandomOfTrial(const CampaignOptions& options, uint64_t seed, int64_t number) {
  return Random(ModuleSeed(seed, options.shard + options.shards * number));
}

Module Generate(const CampaignOptions& options, Random& random) {
  const bool is_for_xla = IsXla(options.target);
  return GenerateModule(random, {.portable = is_for_xla,
                                 .devices = options.devices,
                                 .entry_layouts = is_for_xla && options.devices == 1});
}

// The example's module with one choice changed, and its passes.
NumberedTrial DrawSteeredTrial(const CampaignOptions& options, Random example, Random& random) {
  Random variation = example;
  const Module original = Generate(options, example);
  const int64_t changed = random.Below(example.draws());
  variation.Perturb(changed, random.Bits());
  const Module module = Generate(options, variation);
  NumberedTrial drawn{.trial = *DrawTrial(module, random, options.backend),
                      .is_steered = true,
                      .op_names = OpNamesIn(module)};
  drawn.trial.passes = DrawTrial(original, example, options.backend)->passes;
  return drawn;
}

NumberedTrial DrawNumberedTrial(const CampaignOptions& options, const CampaignReport& report,
                                int64_t number) {
  Random random = RandomOfTrial(options, report.seed, number);
  const bool is_mutant = !options.corpus.empty() && number % 2 == 1;
  const bool is_for_xla = IsXla(options.target);
  if (number % kSteeredOneIn == 0) {
    if (const std::optional<int64_t> example = ChooseExample(report.examples, number, random)) {
      NumberedTrial drawn =
          DrawSteeredTrial(options, RandomOfTrial(options, report.seed, *example), random);
      drawn.number = number;
      if (!options.passes.empty()) drawn.trial.passes = OnlyPasses(options.passes);
      return drawn;
    }
  }
  const Module module = is_mutant ? DrawMutant(options.corpus, random) : Generate(options, random);
  NumberedTrial drawn{.number = number, .is_mutant = is_mutant, .op_names = OpNamesIn(module)};
  if (is_for_xla) {
    drawn.trial = DrawXlaTrial(module, options.target, random);
    return drawn;
  }
  drawn.trial = *DrawTrial(module, random, options.backend);
  drawn.trial.target = options.target;
  if (!options.passes.empty()) drawn.trial.passes = OnlyPasses(options.passes);
  // Fast code may reorder any reduction, and a real module's need not allow that.
  if (is_mutant) drawn.trial.options.strict_float = true;
  return drawn;
}

TrialResult ResultOfMalformed(const NumberedTrial& trial, const absl::Status& error) {
  if (trial.is_mutant) return {.skipped = "the mutant is malformed"};
  return {.failure = Failure{.culprit = culprits::kGenerator,
                             .property = properties::kError,
                             .seen = std::string(error.message())}};
}

class Campaign {
 public:
  Campaign(const CampaignOptions& options, CampaignReport report)
      : options_(options), report_(std::move(report)), interrupted_(report_.running) {
    for (int i = 0; i < options.jobs; ++i) jobs_.emplace_back(options);
  }

  absl::StatusOr<CampaignReport> Run() {
    const Clock::time_point start = Clock::now();
    const double earlier_seconds = report_.seconds;
    while (true) {
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      report_.seconds = earlier_seconds + elapsed.count();
      HLOV_RETURN_IF_ERROR(StartIdleJobs());
      const std::vector<Worker*> busy = BusyWorkers();
      report_.finished = busy.empty();
      if (report_.finished || !options_.progress(report_)) break;
      if (IsHistoryDue()) AddToHistory();
      if (report_.seconds >= next_save_) HLOV_RETURN_IF_ERROR(Save());
      Worker::WaitForAny(busy);
      HLOV_RETURN_IF_ERROR(CollectResults());
    }
    AddToHistory();
    HLOV_RETURN_IF_ERROR(Save());
    return report_;
  }

 private:
  struct Job {
    explicit Job(const CampaignOptions& options) : worker(options.trials, options.limits) {}
    Worker worker;
    // None while the worker is idle.
    std::optional<NumberedTrial> running;
  };

  absl::Status Save() {
    // A kill loses at most this much work.
    constexpr double kSecondsBetweenSaves = 1;
    next_save_ = report_.seconds + kSecondsBetweenSaves;
    return SaveReport(report_, options_.out);
  }

  // The gaps grow, so that a campaign of days still has only a few hundred points.
  bool IsHistoryDue() const {
    constexpr double kGrowth = 1.05;
    return report_.history.empty() ||
           report_.seconds >= kGrowth * report_.history.back().seconds + 1;
  }

  void AddToHistory() {
    report_.history.push_back({.seconds = report_.seconds, .modules = report_.modules});
  }

  bool HasReachedALimit() const {
    const auto reached = [](auto value, auto limit) { return limit != 0 && value >= limit; };
    return reached(report_.seconds, options_.seconds) ||
           reached(report_.started, options_.modules) ||
           reached(report_.findings(), options_.findings);
  }

  std::optional<int64_t> TakeNextNumber() {
    if (!interrupted_.empty()) {
      const int64_t number = *interrupted_.begin();
      interrupted_.erase(number);
      return number;
    }
    if (HasReachedALimit()) return std::nullopt;
    const int64_t number = report_.started;
    const bool awaits_examples = options_.target == FuzzTarget::kSelf && !report_.running.empty() &&
                                 *report_.running.begin() < number - kSteeringLag;
    if (awaits_examples) return std::nullopt;
    ++report_.started;
    report_.running.insert(number);
    return number;
  }

  absl::Status StartIdleJobs() {
    for (Job& job : jobs_) {
      if (job.running) continue;
      const std::optional<int64_t> number = TakeNextNumber();
      if (!number) break;
      job.running = DrawNumberedTrial(options_, report_, *number);
      HLOV_RETURN_IF_ERROR(job.worker.Start(job.running->trial));
    }
    return absl::OkStatus();
  }

  std::vector<Worker*> BusyWorkers() {
    std::vector<Worker*> busy;
    for (Job& job : jobs_) {
      if (job.running) busy.push_back(&job.worker);
    }
    return busy;
  }

  absl::Status CollectResults() {
    for (Job& job : jobs_) {
      if (!job.running) continue;
      const std::optional<absl::StatusOr<TrialResult>> outcome = job.worker.Poll();
      if (!outcome) continue;
      // The machine is at fault, and not what is under test.
      if (absl::IsFailedPrecondition(outcome->status())) return outcome->status();
      const TrialResult result =
          outcome->ok() ? **outcome : ResultOfMalformed(*job.running, outcome->status());
      HLOV_RETURN_IF_ERROR(Record(*job.running, result));
      job.running.reset();
    }
    return absl::OkStatus();
  }

  absl::Status Record(const NumberedTrial& done, const TrialResult& result) {
    ++report_.modules;
    report_.running.erase(done.number);
    for (const absl::string_view name : done.op_names) ++report_.ops[std::string(name)];
    for (const auto& [step, count] : result.verdicts) report_.verdicts[step] += count;
    report_.elements += result.elements;
    for (const auto& [decision, count] : result.decisions) {
      ++report_.decisions[decision];
      if (!done.is_mutant && !done.is_steered) AddExample(report_.examples, decision, done.number);
    }
    if (result.skipped) ++report_.skipped[*result.skipped];
    if (!result.failure) return absl::OkStatus();

    Finding finding{.trial = done.trial, .failure = *result.failure};
    if (result.inputs) finding.trial.inputs = *result.inputs;
    HLOV_ASSIGN_OR_RETURN(const bool is_known, SetAsideIfKnown(finding));
    if (is_known) return absl::OkStatus();
    return RecordFinding(finding);
  }

  absl::Status RecordFinding(const Finding& finding) {
    const std::string name = finding.failure.cause();
    CampaignReport::Cause& cause = report_.causes[name];
    if (cause.count == 0) cause.first = finding.failure;
    ++cause.count;
    if (std::ssize(cause.files) == kFilesPerCause) return absl::OkStatus();
    cause.files.push_back(absl::StrCat(name, "/", finding.trial.seed, ".hlo"));
    HLOV_RETURN_IF_ERROR(MakeDirectories(options_.out / name));
    return SaveFinding(options_.out / cause.files.back(), finding);
  }

  std::optional<std::string> NameOfKnownLike(const Finding& finding) const {
    for (const auto& [name, known] : options_.known) {
      if (Resembles(finding, known)) return name;
    }
    return std::nullopt;
  }

  // A large module has the ops of nearly any small one, so a likeness counts only if it is still
  // there after reducing.
  absl::StatusOr<bool> SetAsideIfKnown(const Finding& finding) {
    if (!NameOfKnownLike(finding)) return false;
    // Saved first, since reducing is slow and may be interrupted.
    const std::filesystem::path folder = options_.out / "known";
    const std::filesystem::path file =
        folder / absl::StrCat(finding.failure.cause(), "-", finding.trial.seed, ".hlo");
    HLOV_RETURN_IF_ERROR(MakeDirectories(folder));
    HLOV_RETURN_IF_ERROR(SaveFindingAlone(file, finding));
    const absl::StatusOr<Finding> reduced = ReduceFinding(finding, options_.trials);
    const std::optional<std::string> name = reduced.ok() ? NameOfKnownLike(*reduced) : std::nullopt;
    if (!name) {
      std::error_code error;
      std::filesystem::remove(file, error);
      return false;
    }
    ++report_.skipped["it is like the known finding " + *name];
    return true;
  }

  const CampaignOptions& options_;
  CampaignReport report_;
  // The trials that an earlier run left unfinished, and that have not been started again.
  std::set<int64_t> interrupted_;
  std::deque<Job> jobs_;
  // In the report's seconds.
  double next_save_ = 0;
};

// A set-up that cannot work is the user's mistake, and no finding.
absl::Status CheckSetUp(const CampaignOptions& options) {
  HLOV_RETURN_IF_ERROR(CheckXlaStarts(options.target));
  if (!options.pass_command.empty()) HLOV_RETURN_IF_ERROR(CheckCommandStarts(options.pass_command));
  if (options.passes.empty()) return absl::OkStatus();
  HLOV_ASSIGN_OR_RETURN(const Pipeline pipeline,
                        PipelineOf(OnlyPasses(options.passes), {}, options.trials.own_passes));
  return FollowContracts(pipeline.passes).status();
}

std::string SubjectOf(const CampaignOptions& options) {
  std::string subject = options.passes.empty() ? std::string(Name(options.backend))
                                               : absl::StrJoin(options.passes, ",");
  if (options.devices > 1) absl::StrAppend(&subject, "-on-", options.devices);
  if (options.pass_command.empty()) return subject;
  // Another command is another campaign. The hash is stored, so it must be the same on every run.
  uint64_t hash = 0;
  for (const char c : options.pass_command) hash = Mix(hash + c);
  return absl::StrCat(subject, "-", absl::Hex(hash));
}

// That of an unfinished campaign with the same options, or else a new one.
absl::StatusOr<CampaignReport> ReportToGoOnFrom(const CampaignOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files, ListReports(options.out));
  CampaignReport report{.seed = options.seed.value_or(std::random_device()()),
                        .target = options.target,
                        .subject = SubjectOf(options),
                        .shard = options.shard,
                        .shards = options.shards};
  for (const std::filesystem::path& file : files) {
    HLOV_ASSIGN_OR_RETURN(const CampaignReport earlier, LoadReport(file));
    if (earlier.finished) continue;
    if (options.seed && earlier.seed != *options.seed) continue;
    if (earlier.target != report.target || earlier.subject != report.subject) continue;
    if (earlier.shard != report.shard || earlier.shards != report.shards) continue;
    report = earlier;
  }
  return report;
}

}  // namespace

absl::StatusOr<CampaignReport> RunCampaign(const CampaignOptions& options) {
  HLOV_RETURN_IF_ERROR(CheckSetUp(options));
  HLOV_RETURN_IF_ERROR(MakeDirectories(options.out));
  HLOV_ASSIGN_OR_RETURN(CampaignReport report, ReportToGoOnFrom(options));
  return Campaign(options, std::move(report)).Run();
}

}  // namespace hlov
