// Trip counts. Both the proof and the runs look only at what a loop's condition depends on.
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

constexpr int kMaxFailedRuns = 3;

std::string WhyUnproved(const Module& module, const CheckOptions& options,
                        TermTable::Solving solving) {
  TermTable terms(options, solving);
  return SymbolicRun(terms, {.prove_annotations = true,
                             .solves_for_slots = solving == TermTable::Solving::kSweeping})
      .RunAlone(module);
}

struct LoopClaims {
  explicit LoopClaims(const Instruction& loop)
      : trips(AnnotatedTripCount(loop)), counter(CounterClaimOf(loop).value_or(std::nullopt)) {}

  std::optional<int64_t> trips;
  std::optional<CounterClaim> counter;
};

std::string WrongCount(const Instruction& loop, int64_t claim, absl::string_view taken) {
  return absl::StrCat(Describe(loop), " is annotated with ", claim, " trips, but takes ", taken);
}

std::optional<std::string> FindWrongCounter(const Instruction& loop, const CounterClaim& claim,
                                            LazyHeap& heap, const LazyArrays& state,
                                            int64_t trips) {
  const LazyElement actual = heap.Read(*state[claim.leaf], {});
  const uint64_t bits =
      static_cast<uint64_t>(claim.start) + static_cast<uint64_t>(claim.step) * trips;
  const int64_t claimed =
      Literal::OfInt(loop.shape.leaf(claim.leaf).type(), static_cast<int64_t>(bits)).Int(0);
  if (heap.stopped() || actual.is_open() || actual.integer == claimed) return std::nullopt;
  return absl::StrCat(Describe(loop), " is annotated with a counter that is ", claimed, " after ",
                      trips, " trips, but it is ", actual.integer);
}

struct TripRun {
  std::optional<std::string> fault;
  absl::Status obstacle;
};

TripRun CountTrips(const Module& module, const Arguments& arguments, int64_t max_steps) {
  TripRun run;
  LazyHeap heap({}, max_steps);
  LazyEvaluator evaluator(module, heap);
  // A claim that a loop has gone past, though it has not yet ended.
  std::optional<std::string> overrun;
  bool has_counted = false;
  absl::flat_hash_map<const Instruction*, LoopClaims> known;
  evaluator.watch_loops = [&](const Instruction& loop, const LazyArrays& state, int64_t trips,
                              bool ended) {
    const LoopClaims& claims = known.try_emplace(&loop, loop).first->second;
    has_counted |= ended && (claims.trips || claims.counter);
    if (claims.trips && trips == *claims.trips && !ended && !overrun)
      overrun = WrongCount(loop, *claims.trips, "more");
    if (claims.trips && trips != *claims.trips && ended)
      run.fault = WrongCount(loop, *claims.trips, absl::StrCat(trips));
    if (claims.counter && !run.fault)
      run.fault = FindWrongCounter(loop, *claims.counter, heap, state, trips);
    if (run.fault) heap.Fail(absl::CancelledError());
  };
  // A loop inside a reducer or a map runs only when an element is read.
  for (LazyArray* result : evaluator.Run(*module.entry(), arguments.AsLazyArrays(heap))) {
    if (!has_counted && result->shape().byte_size() > 0)
      heap.Read(*result, IntList(result->shape().rank()));
  }
  if (!run.fault) run.fault = overrun;
  run.obstacle = heap.status();
  if (!has_counted) run.obstacle.Update(Invalid("no loop with a trip count was run"));
  if (evaluator.unknown_op()) run.obstacle.Update(CannotCompute(*evaluator.unknown_op()));
  return run;
}

}  // namespace

bool HasAnnotations(const Module& module) {
  const auto is_annotated = [](const Instruction* op) {
    return op->Is(Opcode::kWhile) && !(*op)[attr::kBackendConfig].empty();
  };
  return FindUncheckableClaim(module) ||
         absl::c_any_of(module.PostOrder(), [&](const Computation* computation) {
           return absl::c_any_of(computation->instructions(), is_annotated);
         });
}

Judgement CheckAnnotations(const Module& module, const CheckOptions& options) {
  // Most of a module has no bearing on its counters, and sweeping all that is slow.
  std::string failure = WhyUnproved(module, options, TermTable::Solving::kOnDemand);
  NotableValues notable;
  notable.AddFrom(module);
  int agreed = 0;
  absl::Status obstacle;
  const int runs = failure.empty() ? options.runs_when_proved : options.runs;
  for (int i = 0; i < runs && i - agreed < kMaxFailedRuns; ++i) {
    const Arguments arguments = i == 0 && options.first_input
                                    ? Arguments(*options.first_input)
                                    : Arguments(module, DistributionOfRun(i, /*may_round=*/true),
                                                options.seed + i, notable);
    const TripRun run = CountTrips(module, arguments, options.max_steps);
    if (run.fault) {
      return {Verdict::kRefuted, *run.fault + InputsText(arguments), arguments,
              /*contradicts_proof=*/failure.empty()};
    }
    obstacle.Update(run.obstacle);
    agreed += run.obstacle.ok() ? 1 : 0;
  }
  if (const std::optional<std::string> claim = FindUncheckableClaim(module))
    return {Verdict::kUnknown, *claim};
  if (!failure.empty()) failure = WhyUnproved(module, options, TermTable::Solving::kSweeping);
  return failure.empty() ? Proved() : WithoutProof(agreed, failure, obstacle);
}

}  // namespace hlov
