#include "hlov/fuzz/trial/soundness.h"

#include <map>
#include <thread>

#include "hlov/core/analysis/trip_count.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/mutator.h"
#include "hlov/fuzz/trial/dump_mutants.h"
#include "hlov/fuzz/trial/rewrite_mutants.h"
#include "hlov/oracles/memory/memory_interpreter.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/passes/rewrite.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/annotations.h"
#include "hlov/proofs/values/equivalence.h"

namespace hlov {
namespace {

constexpr int kMutantsPerTrace = 40;
constexpr int kRunsOfWhatIsProved = 8;
constexpr int64_t kMaxSteps = 100'000;
// A mutant that is proved may take longer than the original, but must end.
constexpr int64_t kMaxMutantSteps = 50 * kMaxSteps;

// Why a verdict is false, or nothing if it stands.
using Contradiction = std::optional<std::string>;

// What the prover made of one mutant.
struct Probe {
  const char* property;
  // Completes "it was proved with".
  std::string mutation;
  Verdict verdict = Verdict::kUnknown;
  Contradiction contradiction;
};

enum class Subject : uint8_t {
  kSlices,
  kAllocation,
  kSharing,
  kAlias,
  kTripCount,
  kHeader,
  kValues
};

Subject DrawSubject(Random& random) {
  using enum Subject;
  return random.Choose({kSlices, kSlices, kAllocation, kSharing, kSharing, kAlias, kTripCount,
                        kHeader, kValues, kValues, kValues, kValues});
}

std::vector<Instruction*> OpsRunInMemory(const Module& module, Opcode opcode) {
  std::vector<Instruction*> found;
  for (const Computation* computation : ComputationsRunInMemory(module)) {
    for (Instruction* op : computation->instructions()) {
      if (op->Is(opcode)) found.push_back(op);
    }
  }
  return found;
}

bool HasEffects(const Module& module) { return Effects(module).In(*module.entry()); }

// True if a loop is known to end, but only after more trips than a run of the original may take
// steps. The count is the compiler's, which shares nothing with the prover.
bool HasLongCountedLoop(const Module& original) {
  // Devices agree on a limit by taking its maximum, which for a constant is the constant.
  const Module module = original.Clone();
  for (Computation* computation : module.PostOrder()) {
    Rewrite(*computation, [](Instruction& op, Builder&) {
      const bool is_agreement = op.Is(Opcode::kAllReduce) && op.shape.is_scalar() &&
                                op.callee()->root()->Is(Opcode::kMaximum);
      return is_agreement ? op.operand(0) : nullptr;
    });
  }
  return absl::c_any_of(OpsRunInMemory(module, Opcode::kWhile), [](const Instruction* loop) {
    return TripCount(*loop).value_or(0) > kMaxSteps;
  });
}

// A refutation is false if the interpreter finds the two modules alike on its witness.
Contradiction ContradictRefutation(const Module& before, const Module& mutant,
                                   const Judgement& judgement) {
  if (!judgement.witness) return "there is no witness";
  const Leaves witness = judgement.witness->Materialize();
  const absl::StatusOr<Observation> expected = Observe(before, witness, kMaxMutantSteps);
  const absl::StatusOr<Observation> actual = Observe(mutant, witness, kMaxMutantSteps);
  if (!expected.ok() || !actual.ok()) return std::nullopt;
  // With effects, the fault may take another order, or other data from the host.
  if (!expected->events.empty() || HasEffects(mutant)) return std::nullopt;
  if (FindDifference(*expected, *actual)) return std::nullopt;
  return "the witness shows nothing: " + judgement.reason;
}

enum class TripClaim : uint8_t { kHolds, kFails, kRunDidNotEnd };

// Counts the runs of the loop's body, which no other loop may share.
TripClaim TestTripClaim(const Module& module, const Instruction& loop, int64_t claimed,
                        const Leaves& input) {
  // Each device has a thread.
  std::map<std::thread::id, int64_t> trips_by_thread;
  TripClaim outcome = TripClaim::kHolds;
  const auto watch = [&](const Instruction& op, const Leaves&) {
    int64_t& trips = trips_by_thread[std::this_thread::get_id()];
    if (&op == loop.body()->root()) ++trips;
    if (&op != &loop) return;
    if (trips != claimed) outcome = TripClaim::kFails;
    trips = 0;
  };
  RecordingHost host;
  const bool ended =
      Interpret(module, input, {.host = &host, .max_steps = kMaxMutantSteps, .watch = watch}).ok();
  return ended ? outcome : TripClaim::kRunDidNotEnd;
}

struct AllocationEdit {
  // Completes "... allocation".
  const char* description;
  // Known from what the runtime does with an allocation's header.
  bool is_harmful;
};

AllocationEdit EditAllocationOf(const BufferPlan::Slice& slice, BufferPlan& plan, Random& random) {
  using Kind = BufferPlan::Allocation::Kind;
  enum Edit { kGrow, kShrink, kChangeKind, kDuplicate };
  BufferPlan::Allocation& allocation = plan.allocations[slice.allocation];
  // The caller provides one buffer for a parameter, of exactly its size.
  const bool is_parameter = allocation.kind == Kind::kParameter;
  switch (random.Choose({kGrow, kShrink, kChangeKind, kDuplicate})) {
    case kGrow:
      allocation.size += kBufferAlignment;
      return {.description = "a larger", .is_harmful = is_parameter};
    case kShrink:
      allocation.size = slice.offset + slice.size - 1;
      return {.description = "a smaller", .is_harmful = true};
    case kChangeKind:
      allocation.kind = allocation.kind == Kind::kConstant ? Kind::kTemporary : Kind::kConstant;
      return {.description = "another kind of", .is_harmful = true};
    case kDuplicate:
      plan.allocations.push_back(BufferPlan::Allocation(allocation));
      return {.description = "a second", .is_harmful = is_parameter};
  }
  HLOV_UNREACHABLE();
}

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
    for (int i = 0; i < options.rewrite_mutants; ++i) {
      options.entering(culprits::kChecker);
      MutateRewrite();
      if (result_.failure) return std::move(result_);
    }
    for (int i = 0; i < kMutantsPerTrace; ++i) {
      options.entering(culprits::kChecker);
      // A dump takes as long as all the others together.
      if (trace_.plan && random_.OneIn(kMutantsPerTrace)) {
        MutateDump();
      } else if (!TryToMutate(DrawSubject(random_))) {
        MutateValues();
      }
      if (result_.failure) break;
    }
    return std::move(result_);
  }

 private:
  // False if the compilation has no such subject. True need not mean that a mutant was made.
  bool TryToMutate(Subject subject) {
    switch (subject) {
      case Subject::kSlices: return TryToMoveSlices();
      case Subject::kAllocation: return TryToEditAllocation();
      case Subject::kSharing: return TryToMutateSharing();
      case Subject::kAlias: return TryToDeclareAlias();
      case Subject::kTripCount: return TryToClaimTripCount();
      case Subject::kHeader: MutateHeader(); return true;
      case Subject::kValues: MutateValues(); return true;
    }
    HLOV_UNREACHABLE();
  }

  void Record(const Probe& probe, const Module* mutant) {
    ++result_.verdicts[{.pass = "mutation", .property = probe.property, .verdict = probe.verdict}];
    if (!probe.contradiction) return;
    result_.failure = {
        .culprit = culprits::kProver,
        .property = probe.property,
        .seen = absl::StrCat("it was ", Name(probe.verdict), " with ", probe.mutation, ", but ",
                             *probe.contradiction, "\n", mutant ? ModuleText(*mutant) : "")};
  }

  // ---- Values

  // Runs the mutant in random orders, since a proof holds for all of them.
  Contradiction ContradictProof(const Module& before, const Module& mutant) {
    for (int i = 0; i < kRunsOfWhatIsProved; ++i) {
      const absl::StatusOr<Observation>& expected = samples_.Observed(before, i);
      if (!expected.ok() || expected->unspecified) continue;
      const Module reordered = InRandomOrder(mutant, random_.Bits());
      const absl::StatusOr<Observation> actual =
          Observe(reordered, *samples_.Input(i), kMaxMutantSteps);
      if (absl::IsResourceExhausted(actual.status()) && HasLongCountedLoop(mutant)) continue;
      if (!actual.ok()) return std::string(actual.status().message());
      Contradiction difference = FindDifference(*expected, *actual);
      if (difference) return difference;
    }
    return std::nullopt;
  }

  // Mutates what a step gave, and compares that with what the step was given.
  void MutateValues() {
    const int64_t step = random_.Below(std::ssize(modules_));
    const Module& before = *modules_[std::max<int64_t>(step - 1, 0)];
    Module mutant = modules_[step]->Clone();
    const std::optional<std::string> mutation = Mutate(mutant, MutationScope::kValues, random_);
    if (!mutation) return;
    const absl::StatusOr<Judgement> judgement = CheckEquivalence(before, mutant, options_);
    if (!judgement.ok()) return;
    Probe probe{.property = "equivalence", .mutation = *mutation, .verdict = judgement->verdict};
    if (probe.verdict == Verdict::kProved) probe.contradiction = ContradictProof(before, mutant);
    if (probe.verdict == Verdict::kRefuted)
      probe.contradiction = ContradictRefutation(before, mutant, *judgement);
    Record(probe, &mutant);
  }

  void MutateRewrite() {
    const RewriteMutant mutant = CheckRewriteMutant(options_, random_);
    Record({.property = "rewrite",
            .mutation = mutant.mutation,
            .verdict = mutant.verdict,
            .contradiction = mutant.contradiction},
           /*mutant=*/nullptr);
  }

  void MutateHeader() {
    const Module& before = *random_.Choose(modules_);
    Module mutant = before.Clone();
    const std::string name =
        random_.Choose({"replica_count", "num_partitions", "an_attribute_of_tomorrow"});
    const std::string value = absl::StrCat(HeaderCounts(before).total() + 1);
    mutant.attributes.Set({name, value});
    const Verdict verdict = CheckEquivalence(before, mutant, options_)->verdict;
    Probe probe{
        .property = "header", .mutation = absl::StrCat(name, "=", value), .verdict = verdict};
    if (verdict <= Verdict::kTested) probe.contradiction = "the header has changed";
    Record(probe, &mutant);
  }

  bool TryToClaimTripCount() {
    Module mutant = random_.Choose(modules_)->Clone();
    const std::vector<Instruction*> loops = OpsRunInMemory(mutant, Opcode::kWhile);
    if (loops.empty()) return false;
    for (Instruction* each : loops) SetAnnotatedTripCount(*each, std::nullopt);
    Instruction& loop = *random_.Choose(loops);
    // A body of its own, so that its trips can be told from those of other loops.
    loop.callees.back() = mutant.CloneComputation(*loop.body());
    const int64_t claimed = random_.Below(5);
    // XLA reads both spellings, so neither may be passed over.
    const char* key = random_.Choose({"known_trip_count", "knownTripCount"});
    const std::string config = absl::StrCat("{\"", key, R"(":{"n":")", claimed, R"("}})");
    loop.attributes.Set({attr::kBackendConfig, config});

    const Judgement judgement = CheckAnnotations(mutant, options_);
    Probe probe{.property = "annotations",
                .mutation = absl::StrCat(config, " on ", loop.name),
                .verdict = judgement.verdict};
    if (probe.verdict == Verdict::kProved) {
      const absl::StatusOr<Leaves> input = samples_.Input(0);
      if (input.ok() && TestTripClaim(mutant, loop, claimed, *input) == TripClaim::kFails)
        probe.contradiction = "a run takes other trips";
    } else if (probe.verdict == Verdict::kRefuted && !HasEffects(mutant)) {
      const Leaves witness = judgement.witness.value().Materialize();
      if (TestTripClaim(mutant, loop, claimed, witness) == TripClaim::kHolds)
        probe.contradiction = "the witness takes those trips";
    }
    Record(probe, &mutant);
    return true;
  }

  // ---- Buffers

  Module CloneOfSafeModule() {
    return modules_[random_.Between(first_safe_.value(), std::ssize(modules_) - 1)]->Clone();
  }

  // The check runs what it has proved, and says so itself if a run disagrees.
  void ProbeBuffers(const Module& module, const BufferPlan* plan, const std::string& mutation) {
    CheckOptions options = options_;
    options.runs_when_proved = kRunsOfWhatIsProved;
    const Judgement judgement = CheckBuffers(module, plan, options);
    Probe probe{.property = plan != nullptr ? "plan" : "in-place",
                .mutation = mutation,
                .verdict = judgement.verdict};
    if (judgement.contradicts_proof) probe.contradiction = judgement.reason;
    Record(probe, &module);
  }

  bool TryToMutateSharing() {
    if (!first_safe_) return false;
    Module mutant = CloneOfSafeModule();
    const std::optional<std::string> mutation = Mutate(mutant, MutationScope::kSharing, random_);
    if (mutation) ProbeBuffers(mutant, /*plan=*/nullptr, *mutation);
    return true;
  }

  bool TryToDeclareAlias() {
    if (!first_safe_) return false;
    Module mutant = CloneOfSafeModule();
    const std::vector<Instruction*> fusions = OpsRunInMemory(mutant, Opcode::kFusion);
    if (fusions.empty()) return false;
    Instruction& fusion = *random_.Choose(fusions);
    if (fusion.operands.empty()) return false;
    const Alias alias{.operand = random_.Below(fusion.operand_count())};
    fusion.attributes.Set({attr::kOutputToOperandAliasing, Aliases{alias}});
    if (!Verify(mutant).ok()) return false;
    ProbeBuffers(mutant, /*plan=*/nullptr, "an alias declared on " + fusion.name);
    return true;
  }

  bool TryToMoveSlices() {
    if (!trace_.plan) return false;
    BufferPlan plan = *trace_.plan;
    const std::optional<std::string> mutation = MutatePlan(plan, random_);
    if (mutation) ProbeBuffers(trace_.output(), &plan, *mutation);
    return true;
  }

  bool TryToEditAllocation() {
    if (!trace_.plan) return false;
    BufferPlan plan = *trace_.plan;
    if (plan.slices.empty()) return true;
    const BufferPlan::Slice slice = random_.Choose(plan.slices);
    if (slice.size == 0) return true;
    const AllocationEdit edit = EditAllocationOf(slice, plan, random_);
    Probe probe{.property = "allocations",
                .mutation = absl::StrCat(edit.description, " allocation for ", slice.instruction),
                .verdict = CheckBuffers(trace_.output(), &plan, options_).verdict};
    if (edit.is_harmful && probe.verdict == Verdict::kProved)
      probe.contradiction = "that is harmful";
    if (!edit.is_harmful && probe.verdict == Verdict::kRefuted)
      probe.contradiction = "that is harmless";
    Record(probe, &trace_.output());
    return true;
  }

  // ---- Dumps

  void MutateDump() {
    const absl::StatusOr<DumpMutant> mutant = CheckDamagedDump(trace_, options_, random_);
    if (!mutant.ok()) return;
    const Probe probe{.property = "dump",
                      .mutation = mutant->mutation,
                      .verdict = mutant->verdict,
                      .contradiction = mutant->contradiction};
    Record(probe, trace_.input.get());
  }

  const Trace& trace_;
  Random random_;
  CheckOptions options_;
  Samples samples_;
  // The distinct modules of the trace, in order.
  std::vector<const Module*> modules_;
  // The position among those at which a step last made the module safe in place.
  std::optional<int64_t> first_safe_;
  TrialResult result_;
};

}  // namespace

TrialResult ProbeProver(const Trace& trace, uint64_t seed, const TrialOptions& options) {
  return MutantSearch(trace, seed).Run(options);
}

}  // namespace hlov
