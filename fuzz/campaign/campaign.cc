#include "hlov/fuzz/campaign/campaign.h"

#include <chrono>
#include <deque>
#include <random>

#include "hlov/core/base/files.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/generate/mutator.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/fuzz/trial/command_pass.h"
#include "hlov/fuzz/trial/finding.h"
#include "hlov/fuzz/xla/xla_trial.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/xla/xla_runner.h"

namespace hlov {
namespace {

using Clock = std::chrono::steady_clock;

// A mutant of a real module may be malformed in ways that only a run shows.
bool IsMutant(const CampaignOptions& options, int64_t number) {
  return !options.corpus.empty() && number % 2 == 1;
}

std::set<absl::string_view> OpsIn(const Module& module) {
  std::set<absl::string_view> names;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) names.insert(Info(op->opcode).name);
  }
  return names;
}

Trial TrialNumber(const CampaignOptions& options, uint64_t campaign_seed, int64_t number,
                  std::set<absl::string_view>& ops) {
  Random random(ModuleSeed(campaign_seed, options.shard + options.shards * number));
  const bool mutant = IsMutant(options, number);
  Module module = mutant ? options.corpus[random.Below(std::ssize(options.corpus))].Clone()
                         : GenerateModule(random, {.portable = options.target == FuzzTarget::kXla});
  for (int64_t count = mutant ? random.Between(1, 4) : 0; count > 0; --count)
    Mutate(module, MutationScope::kProgram, random);
  ops = OpsIn(module);
  if (options.target == FuzzTarget::kXla) return DrawXlaTrial(module, random);
  Trial trial = *DrawTrial(module, random, options.backend);
  if (!options.passes.empty()) trial.passes = OnlyPasses(options.passes);
  // Fast code may reorder any reduction, and a real module's need not allow that.
  trial.options.strict_float |= mutant;
  trial.target = options.target;
  return trial;
}

class Campaign {
 public:
  Campaign(const CampaignOptions& options, CampaignReport report)
      : options_(options), report_(std::move(report)), to_redo_(report_.running) {
    for (int i = 0; i < options.jobs; ++i) slots_.emplace_back(options);
  }

  absl::StatusOr<CampaignReport> Run() {
    const Clock::time_point start = Clock::now();
    const double earlier_seconds = report_.seconds;
    for (double saved_at = -1;;) {
      report_.seconds =
          earlier_seconds + std::chrono::duration<double>(Clock::now() - start).count();
      HLOV_ASSIGN_OR_RETURN(const std::vector<Worker*> busy, FillSlots());
      report_.finished = busy.empty();
      const bool stopping = report_.finished || !options_.progress(report_);
      if (stopping || report_.history.empty() ||
          report_.seconds >= 1.05 * report_.history.back().first + 1)
        report_.history.emplace_back(report_.seconds, report_.modules);
      if (stopping || report_.seconds >= saved_at + 1) {
        HLOV_RETURN_IF_ERROR(SaveReport(report_, options_.out));
        saved_at = report_.seconds;
      }
      if (stopping) return report_;
      Worker::WaitForAny(busy);
      for (Slot& slot : slots_) {
        if (const auto result = slot.number ? slot.worker.Poll() : std::nullopt)
          HLOV_RETURN_IF_ERROR(Record(slot, *result));
      }
    }
  }

 private:
  struct Slot {
    explicit Slot(const CampaignOptions& options) : worker(options.trials, options.limits) {}
    Worker worker;
    std::optional<int64_t> number;
    Trial trial;
    std::set<absl::string_view> ops;
  };

  std::optional<int64_t> NextNumber() {
    if (!to_redo_.empty()) return to_redo_.extract(to_redo_.begin()).value();
    const auto within = [](auto value, auto limit) { return limit == 0 || value < limit; };
    if (!within(report_.seconds, options_.seconds) || !within(report_.started, options_.modules) ||
        !within(report_.findings(), options_.findings)) {
      return std::nullopt;
    }
    report_.running.insert(report_.started);
    return report_.started++;
  }

  absl::StatusOr<std::vector<Worker*>> FillSlots() {
    std::vector<Worker*> busy;
    for (Slot& slot : slots_) {
      if (!slot.number) {
        slot.number = NextNumber();
        if (!slot.number) continue;
        slot.trial = TrialNumber(options_, report_.seed, *slot.number, slot.ops);
        HLOV_RETURN_IF_ERROR(slot.worker.Start(slot.trial));
      }
      busy.push_back(&slot.worker);
    }
    return busy;
  }

  // A large module has the ops of nearly any small one, so only its reduction can be told from
  // them.
  absl::StatusOr<bool> SetAsideIfKnown(const Finding& finding) {
    const auto match = [&](const Finding& candidate) {
      return absl::c_find_if(options_.known,
                             [&](const auto& each) { return Resembles(candidate, each.second); });
    };
    if (match(finding) == options_.known.end()) return false;
    const std::filesystem::path folder = options_.out / "known";
    const std::filesystem::path file =
        folder / absl::StrCat(finding.failure.cause(), "-", finding.trial.seed, ".hlo");
    HLOV_RETURN_IF_ERROR(MakeDirectories(folder));
    HLOV_RETURN_IF_ERROR(SaveFindingAlone(file, finding));
    const absl::StatusOr<Finding> reduced = ReduceFinding(finding, options_.trials);
    const auto known = reduced.ok() ? match(*reduced) : options_.known.end();
    if (known == options_.known.end()) {
      std::error_code error;
      std::filesystem::remove(file, error);
      return false;
    }
    ++report_.skipped["it is like the known finding " + known->first];
    return true;
  }

  absl::Status Record(Slot& slot, const absl::StatusOr<TrialResult>& outcome) {
    // The machine is at fault, and not what is under test.
    if (absl::IsFailedPrecondition(outcome.status())) return outcome.status();
    const int64_t number = std::exchange(slot.number, std::nullopt).value_or(0);
    const TrialResult result =
        outcome.ok() ? *outcome
        : IsMutant(options_, number)
            ? TrialResult{.skipped = "the mutant is malformed"}
            : TrialResult{Failure{"generator", "error", std::string(outcome.status().message())}};
    ++report_.modules;
    report_.running.erase(number);
    for (const absl::string_view op : slot.ops) ++report_.ops[std::string(op)];
    if (result.skipped) ++report_.skipped[*result.skipped];
    for (const auto& [key, count] : result.verdicts) report_.verdicts[key] += count;
    if (!result.failure) return absl::OkStatus();

    Finding finding{slot.trial, *result.failure};
    if (result.inputs) finding.trial.inputs = *result.inputs;
    HLOV_ASSIGN_OR_RETURN(const bool is_known, SetAsideIfKnown(finding));
    if (is_known) return absl::OkStatus();
    CampaignReport::Cause& cause = report_.causes[result.failure->cause()];
    if (++cause.count == 1) cause.first = *result.failure;
    if (std::ssize(cause.files) == kFilesPerCause) return absl::OkStatus();
    cause.files.push_back(absl::StrCat(result.failure->cause(), "/", slot.trial.seed, ".hlo"));
    HLOV_RETURN_IF_ERROR(MakeDirectories(options_.out / result.failure->cause()));
    return SaveFinding(options_.out / cause.files.back(), finding);
  }

  const CampaignOptions& options_;
  CampaignReport report_;
  std::set<int64_t> to_redo_;
  std::deque<Slot> slots_;
};

}  // namespace

absl::StatusOr<CampaignReport> RunCampaign(const CampaignOptions& options) {
  if (options.target == FuzzTarget::kXla) HLOV_RETURN_IF_ERROR(XlaRunner().Start());
  if (!options.pass_command.empty()) HLOV_RETURN_IF_ERROR(CheckCommandStarts(options.pass_command));
  if (!options.passes.empty()) {
    // A list that cannot work is the user's mistake, and no finding.
    HLOV_ASSIGN_OR_RETURN(const Pipeline pipeline,
                          PipelineOf(OnlyPasses(options.passes), {}, options.trials.own_passes));
    HLOV_RETURN_IF_ERROR(FollowContracts(pipeline.passes).status());
  }
  HLOV_RETURN_IF_ERROR(MakeDirectories(options.out));
  HLOV_ASSIGN_OR_RETURN(const std::vector<CampaignReport> earlier, LoadReports(options.out));
  CampaignReport report{.seed = options.seed.value_or(std::random_device()()),
                        .target = options.target,
                        .subject = options.passes.empty() ? std::string(Name(options.backend))
                                                          : absl::StrJoin(options.passes, ","),
                        .shard = options.shard,
                        .shards = options.shards};
  // Another command is another campaign.
  if (!options.pass_command.empty()) {
    const uint64_t hash = absl::c_accumulate(
        options.pass_command, uint64_t{0}, [](uint64_t so_far, char c) { return Mix(so_far + c); });
    absl::StrAppend(&report.subject, "-", absl::Hex(hash));
  }
  for (const CampaignReport& other : earlier) {
    if (!other.finished && other.seed == options.seed.value_or(other.seed) &&
        other.target == options.target && other.subject == report.subject &&
        other.shard == options.shard && other.shards == options.shards) {
      report = other;
    }
  }
  return Campaign(options, std::move(report)).Run();
}

absl::StatusOr<std::vector<Module>> LoadCorpus(const std::filesystem::path& folder,
                                               std::vector<std::string>& unfit) {
  constexpr int64_t kMaxSteps = 1'000'000;
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files, ListFiles(folder));
  std::vector<Module> corpus;
  const auto load = [&](const std::filesystem::path& file) -> absl::Status {
    HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, file.string()));
    HLOV_ASSIGN_OR_RETURN(const Leaves arguments, RandomArguments(module, /*seed=*/0));
    HLOV_RETURN_IF_ERROR(Observe(module, arguments, kMaxSteps).status());
    corpus.push_back(std::move(module));
    return absl::OkStatus();
  };
  for (const std::filesystem::path& file : files) {
    const absl::Status status =
        file.extension() == ".hlo" || file.extension() == ".txt" ? load(file) : absl::OkStatus();
    if (!status.ok()) unfit.emplace_back(status.message());
  }
  if (corpus.empty())
    return Invalid(folder.string(), " has no module that can be run",
                   unfit.empty() ? "" : "; the first gives " + unfit[0]);
  return corpus;
}

}  // namespace hlov
