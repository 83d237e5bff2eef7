#include "hlov/fuzz/trial/soundness.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/mutator.h"
#include "hlov/fuzz/trial/dump_mutants.h"
#include "hlov/oracles/memory/memory_interpreter.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/equivalence.h"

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
    bool was_safe = false;
    for (const Trace::Step& step : trace.steps) {
      if (step.module.get() != modules_.back()) modules_.push_back(step.module.get());
      const bool is_safe = step.must_hold.Has(Invariant::kSafeInPlace);
      if (is_safe && !was_safe) first_safe_ = std::ssize(modules_) - 1;
      was_safe = is_safe;
    }
  }

  TrialResult Run(const TrialOptions& options) {
    for (int i = 0; i < kMutantsPerTrace && !result_.failure; ++i) {
      options.entering("checker");
      MutateSomething();
    }
    return std::move(result_);
  }

 private:
  void MutateSomething() {
    // A dump takes as long as all the others together.
    if (trace_.plan && random_.OneIn(kMutantsPerTrace)) return MutateTheDump();
    const int64_t kind = random_.Below(12);
    if (kind < 2 && trace_.plan) return MutateThePlan();
    if (kind == 2 && trace_.plan) return MutateAnAllocation();
    if ((kind == 3 || kind == 4) && first_safe_) return MutateSharing();
    if (kind == 5 && first_safe_ && MutateAnAlias()) return;
    if (kind == 6 && MutateAnAnnotation()) return;
    if (kind == 7) return MutateTheHeader();
    MutateValues();
  }

  void Record(const char* property, Verdict verdict, const std::string& mutation,
              const std::string& contradiction, const Module& mutant) {
    ++result_.verdicts[{.pass = "mutation", .property = property, .verdict = verdict}];
    if (contradiction.empty()) return;
    result_.failure = {"prover", property,
                       absl::StrCat("it was ", Name(verdict), " with ", mutation, ", but ",
                                    contradiction, "\n", ModuleText(mutant))};
  }

  std::string Contradiction(const Module& before, const Module& mutant) {
    for (int i = 0; i < kRunsOfWhatIsProved; ++i) {
      const absl::StatusOr<Observation>& expected = samples_.Observed(before, i);
      if (!expected.ok() || expected->unspecified) continue;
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
    std::string contradiction;
    if (judgement->verdict == Verdict::kProved) contradiction = Contradiction(before, mutant);
    if (judgement->verdict == Verdict::kRefuted)
      contradiction = FalseAlarm(before, mutant, *judgement);
    Record("equivalence", judgement->verdict, mutation, contradiction, mutant);
  }

  // A witness on which the interpreter finds the two modules alike.
  std::string FalseAlarm(const Module& before, const Module& mutant, const Judgement& judgement) {
    if (!judgement.witness) return "there is no witness";
    const Leaves witness = judgement.witness->Materialize();
    const absl::StatusOr<Observation> expected = Observe(before, witness, kSlack * kMaxSteps);
    const absl::StatusOr<Observation> actual = Observe(mutant, witness, kSlack * kMaxSteps);
    // With effects, the fault may take another order, or other data from the host.
    if (!expected.ok() || !actual.ok() || !expected->events.empty() ||
        Effects(mutant).In(*mutant.entry()))
      return "";
    return FindDifference(*expected, *actual) ? ""
                                              : "the witness shows nothing: " + judgement.reason;
  }

  static std::vector<Instruction*> OpsOfKind(const Module& module, Opcode opcode) {
    std::vector<Instruction*> found;
    for (const Computation* computation : ComputationsRunInMemory(module)) {
      absl::c_copy_if(computation->instructions(), std::back_inserter(found),
                      [&](const Instruction* op) { return op->Is(opcode); });
    }
    return found;
  }

  void MutateTheHeader() {
    const Module& before = *random_.Choose(modules_);
    Module mutant = before.Clone();
    const std::string name =
        random_.Choose({"replica_count", "num_partitions", "an_attribute_of_tomorrow"});
    mutant.attributes.Set({name, std::string("2")});
    const Verdict verdict = CheckEquivalence(before, mutant, options_)->verdict;
    Record("header", verdict, name + "=2",
           verdict < Verdict::kUnknown ? "the header has changed" : "", mutant);
  }

  // The interpreter counts the trips of each run of the loop, by the runs of a body of its own.
  bool MutateAnAnnotation() {
    Module mutant = random_.Choose(modules_)->Clone();
    const std::vector<Instruction*> loops = OpsOfKind(mutant, Opcode::kWhile);
    if (loops.empty()) return false;
    for (Instruction* each : loops) each->attributes.Erase(attr::kBackendConfig.name);
    Instruction& loop = *random_.Choose(loops);
    loop.callees[1] = mutant.CloneComputation(*loop.body());
    const int64_t claim = random_.Below(5);
    const std::string config =
        absl::StrCat("{\"", random_.Choose({"known_trip_count", "knownTripCount"}), R"(":{"n":")",
                     claim, R"("}})");
    loop.attributes.Set({attr::kBackendConfig, config});
    const Judgement judgement = CheckAnnotations(mutant, options_);
    const auto is_wrong_on = [&](const Leaves& input) {
      int64_t trips = 0;
      bool wrong = false;
      const auto watch = [&](const Instruction& op, const Leaves&) {
        trips += &op == loop.body()->root() ? 1 : 0;
        if (&op == &loop) wrong |= std::exchange(trips, 0) != claim;
      };
      RecordingHost host;
      return Interpret(mutant, input, {&host, kSlack * kMaxSteps, watch}).ok()
                 ? std::optional(wrong)
                 : std::nullopt;
    };
    std::string contradiction;
    const absl::StatusOr<Leaves> input = samples_.Input(0);
    if (judgement.verdict == Verdict::kProved && input.ok() && is_wrong_on(*input) == true)
      contradiction = "a run takes other trips";
    if (judgement.verdict == Verdict::kRefuted && !Effects(mutant).In(*mutant.entry()) &&
        is_wrong_on(judgement.witness->Materialize()) == false)
      contradiction = "the witness takes those trips";
    Record("annotations", judgement.verdict, absl::StrCat(config, " on ", loop.name), contradiction,
           mutant);
    return true;
  }

  bool MutateAnAlias() {
    Module mutant =
        modules_[random_.Between(first_safe_.value_or(0), std::ssize(modules_) - 1)]->Clone();
    const std::vector<Instruction*> fusions = OpsOfKind(mutant, Opcode::kFusion);
    if (fusions.empty()) return false;
    Instruction& fusion = *random_.Choose(fusions);
    if (fusion.operands.empty()) return false;
    fusion.attributes.Set({attr::kOutputToOperandAliasing,
                           Aliases{{.operand = random_.Below(fusion.operand_count())}}});
    if (!Verify(mutant).ok()) return false;
    JudgeBuffers(mutant, nullptr, "an alias declared on " + fusion.name);
    return true;
  }

  // Each edit is known to be harmless or harmful from what the runtime does with a header.
  void MutateAnAllocation() {
    using Kind = BufferPlan::Allocation::Kind;
    BufferPlan plan = trace_.plan.value_or(BufferPlan{});
    if (plan.slices.empty()) return;
    const BufferPlan::Slice slice = random_.Choose(plan.slices);
    if (slice.size == 0) return;
    BufferPlan::Allocation& allocation = plan.allocations[slice.allocation];
    bool is_harmful = true;
    std::string mutation;
    switch (random_.Below(4)) {
      case 0:
        mutation = "a larger";
        is_harmful = allocation.kind == Kind::kParameter;
        allocation.size += kBufferAlignment;
        break;
      case 1:
        mutation = "a smaller";
        allocation.size = slice.offset + slice.size - 1;
        break;
      case 2:
        mutation = "another kind of";
        allocation.kind = allocation.kind == Kind::kConstant ? Kind::kTemporary : Kind::kConstant;
        break;
      default:
        mutation = "a second";
        is_harmful = allocation.kind == Kind::kParameter;
        plan.allocations.push_back(BufferPlan::Allocation(allocation));
    }
    const Verdict verdict = CheckBuffers(trace_.output(), &plan, options_).verdict;
    const bool is_false = verdict == (is_harmful ? Verdict::kProved : Verdict::kRefuted);
    Record("allocations", verdict, absl::StrCat(mutation, " allocation for ", slice.instruction),
           is_false ? (is_harmful ? "that is harmful" : "that is harmless") : "", trace_.output());
  }

  void MutateTheDump() {
    const absl::StatusOr<DumpMutant> mutant = CheckDamagedDump(trace_, options_, random_);
    if (mutant.ok())
      Record("dump", mutant->verdict, mutant->mutation, mutant->fault.value_or(""), *trace_.input);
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
