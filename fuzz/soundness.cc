#include "hlov/fuzz/soundness.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/mutator.h"
#include "hlov/oracles/memory_interpreter.h"
#include "hlov/proofs/buffers.h"
#include "hlov/proofs/equivalence.h"
#include "hlov/proofs/samples.h"

namespace hlov {
namespace {

constexpr int kMutantsPerTrace = 40;
constexpr int kRunsOfWhatIsProved = 8;
constexpr int64_t kMaxSteps = 100'000;
// A mutant that is proved may take longer than the original, but must end.
constexpr int64_t kSlack = 50;

class MutantSearch {
 public:
  MutantSearch(const Trace& trace, uint64_t seed)
      : trace_(trace),
        random_(seed),
        options_{.runs = 1, .seed = seed, .max_steps = kMaxSteps, .solver_budget = 100'000},
        samples_(*trace.input, options_) {
    modules_ = {trace.input.get()};
    for (const Trace::Step& step : trace.steps) {
      if (step.module.get() != modules_.back()) modules_.push_back(step.module.get());
      if (step.pass == kCopyInsertionStep) first_safe_ = std::ssize(modules_) - 1;
    }
  }

  TrialResult Run(const TrialOptions& options) {
    for (int i = 0; i < kMutantsPerTrace && !result_.failure; ++i) {
      options.entering("checker");
      const int64_t kind = random_.Below(4);
      kind == 0 && trace_.plan   ? MutateThePlan()
      : kind == 1 && first_safe_ ? MutateSharing()
                                 : MutateValues();
    }
    return std::move(result_);
  }

 private:
  void Record(const char* property, Verdict verdict, const std::string& mutation,
              const std::string& contradiction, const Module& mutant) {
    ++result_.verdicts[absl::StrCat("mutation/", property, "/", Name(verdict))];
    if (contradiction.empty()) return;
    result_.failure = {"prover", property,
                       absl::StrCat("it was proved with ", mutation, ", but ", contradiction, "\n",
                                    ModuleText(mutant))};
  }

  std::string Contradiction(const Module& before, const Module& mutant) {
    for (int i = 0; i < kRunsOfWhatIsProved; ++i) {
      const absl::StatusOr<Observation>& expected = samples_.Observed(before, i);
      if (!expected.ok() || !expected->unspecified.empty()) continue;
      const absl::StatusOr<Observation> actual =
          Observe(InRandomOrder(mutant, random_.Bits()), *samples_.Input(i), kSlack * kMaxSteps);
      if (!actual.ok()) return std::string(actual.status().message());
      if (std::optional<std::string> difference = FindDifference(*expected, *actual))
        return *difference;
    }
    return "";
  }

  void MutateValues() {
    const int64_t step = random_.Below(std::ssize(modules_));
    const Module& before = *modules_[std::max<int64_t>(step - 1, 0)];
    Module mutant = modules_[step]->Clone();
    const std::string mutation = Mutate(mutant, MutationScope::kValues, random_);
    const absl::StatusOr<Judgement> judgement =
        mutation.empty() ? absl::StatusOr<Judgement>() : CheckEquivalence(before, mutant, options_);
    if (!judgement.ok()) return;
    Record("equivalence", judgement->verdict, mutation,
           judgement->verdict == Verdict::kProved ? Contradiction(before, mutant) : "", mutant);
  }

  void JudgeBuffers(const Module& module, const BufferPlan* plan, const std::string& mutation) {
    if (mutation.empty()) return;
    CheckOptions options = options_;
    options.runs_when_proved = kRunsOfWhatIsProved;
    const Judgement judgement = CheckBuffers(module, plan, options);
    Record(plan ? "plan" : "in-place", judgement.verdict, mutation,
           judgement.contradicts_proof ? judgement.reason : "", module);
  }

  void MutateSharing() {
    Module mutant =
        modules_[random_.Between(first_safe_.value_or(0), std::ssize(modules_) - 1)]->Clone();
    const std::string mutation = Mutate(mutant, MutationScope::kSharing, random_);
    JudgeBuffers(mutant, nullptr, mutation);
  }

  void MutateThePlan() {
    BufferPlan plan = trace_.plan.value_or(BufferPlan{});
    const std::string mutation = MutatePlan(plan, random_);
    JudgeBuffers(trace_.output(), &plan, mutation);
  }

  const Trace& trace_;
  Random random_;
  CheckOptions options_;
  Samples samples_;
  // The distinct modules of the trace, and the first that is safe in place.
  std::vector<const Module*> modules_;
  std::optional<int64_t> first_safe_;
  TrialResult result_;
};

}  // namespace

TrialResult ProbeProver(const Trace& trace, uint64_t seed, const TrialOptions& options) {
  return MutantSearch(trace, seed).Run(options);
}

}  // namespace hlov
