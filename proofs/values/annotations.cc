#include "hlov/proofs/values/annotations.h"

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/proofs/replay.h"
#include "hlov/proofs/values/claims.h"
#include "hlov/proofs/values/terms/symbolic_run.h"
#include "hlov/proofs/values/views.h"

namespace hlov {
namespace {

ProofStatus ProveAnnotations(const Module& module, const CheckOptions& options,
                             SolverUse solver_use) {
  TermTable terms(options, solver_use);
  symbolic::SymbolicRun run(terms, {.asks_solver_about_slots = solver_use == SolverUse::kSweeping});
  return run.ProveLoopAnnotations(module);
}

// True if the computation runs the op, other than in a loop.
bool Runs(const Computation& computation, const Instruction& op) {
  if (op.parent == &computation) return true;
  return absl::c_any_of(computation.instructions(), [&](const Instruction* each) {
    return !each->Is(Opcode::kWhile) &&
           absl::c_any_of(each->callees,
                          [&](const Computation* callee) { return Runs(*callee, op); });
  });
}

// Holds the loops of one lazy run to their claims. Being lazy, the run computes only the slots that
// a condition depends on.
class TripCounter {
 public:
  TripCounter(const Module& module, LazyHeap& heap)
      : heap_(heap), slices_(SliceClaimsOf(module).value_or(SliceClaims())) {}

  // Call each time that a condition has been evaluated, on `state`, after `trips` trips.
  void Observe(const Instruction& loop, const LazyArrays& state, int64_t trips, bool has_ended) {
    // A loop inside this one may have become open, and so never been seen to end.
    const auto own =
        absl::c_find_if(running_, [&](const auto& each) { return each.first == &loop; });
    running_.erase(own, running_.end());
    if (!has_ended) running_.emplace_back(&loop, trips);

    const Claims& claims = ClaimsOf(loop);
    if (has_ended && (claims.trips || claims.variable)) has_checked_a_claim_ = true;
    if (claims.trips) {
      const bool is_claimed_end = trips == *claims.trips;
      if (is_claimed_end && !has_ended && !overrun_)
        overrun_ = WrongCountText(loop, *claims.trips, "more");
      if (!is_claimed_end && has_ended)
        fault_ = WrongCountText(loop, *claims.trips, absl::StrCat(trips));
    }
    if (claims.variable && !fault_)
      fault_ = FindWrongVariable(loop, *claims.variable, state, trips);
    if (fault_) heap_.Fail(absl::CancelledError());
  }

  void ObserveSlice(const Instruction& op, const LazyArrays& operands) {
    const auto claim = slices_.find(&op);
    if (claim == slices_.end() || fault_) return;
    if (claim->second.stride && (running_.empty() || !Runs(*running_.back().first->body(), op)))
      return;
    const Shape& array = op.operand_shape(0);
    bool is_open = false;
    const IntList start = ClampedStarts(op, [&](int operand, IntSpan index) {
      const LazyElement element = heap_.Read(*operands[operand], index);
      is_open |= element.is_open();
      return IndexValue(op.operand_shape(operand).type(), element.integer);
    });
    if (heap_.stopped() || is_open) return;
    has_checked_a_claim_ = true;
    const auto& [offset, greatest_offset, stride] = claim->second;
    const int64_t trips = stride ? running_.back().second : 0;
    const Int128 claimed = offset + Int128{stride.value_or(0)} * trips;
    if (ByteOffset(array, start) == std::clamp<Int128>(claimed, 0, greatest_offset)) return;
    fault_ = absl::StrCat(Describe(op), " is annotated to start at byte ", offset, " + ", trips,
                          " * ", stride.value_or(0), ", but starts at ", ByteOffset(array, start));
    heap_.Fail(absl::CancelledError());
  }

  bool has_checked_a_claim() const { return has_checked_a_claim_; }
  const std::optional<std::string>& fault() const { return fault_ ? fault_ : overrun_; }

 private:
  struct Claims {
    std::optional<int64_t> trips;
    std::optional<InductionVariableClaim> variable;
  };

  const Claims& ClaimsOf(const Instruction& loop) {
    const auto [entry, is_new] = claims_.try_emplace(&loop);
    if (is_new) {
      entry->second = {.trips = AnnotatedTripCount(loop),
                       .variable = InductionVariableClaimOf(loop).value_or(std::nullopt)};
    }
    return entry->second;
  }

  static std::string WrongCountText(const Instruction& loop, int64_t claimed,
                                    absl::string_view taken) {
    return absl::StrCat(Describe(loop), " is annotated with ", claimed, " trips, but takes ",
                        taken);
  }

  std::optional<std::string> FindWrongVariable(const Instruction& loop,
                                               const InductionVariableClaim& claim,
                                               const LazyArrays& state, int64_t trips) {
    const LazyElement actual = heap_.Read(*state[claim.leaf], {});
    // The variable wraps around in its own type.
    const uint64_t bits =
        static_cast<uint64_t>(claim.start) + static_cast<uint64_t>(claim.step) * trips;
    const ElementType type = loop.shape.leaf(claim.leaf).type();
    const int64_t claimed = Literal::OfInt(type, static_cast<int64_t>(bits)).Int(0);
    if (heap_.stopped() || actual.is_open() || actual.integer == claimed) return std::nullopt;
    return absl::StrCat(Describe(loop), " is annotated with a counter that is ", claimed, " after ",
                        trips, " trips, but it is ", actual.integer);
  }

  LazyHeap& heap_;
  const SliceClaims slices_;
  // The loops whose bodies are running, from the outermost inward, with the trips behind them.
  std::vector<std::pair<const Instruction*, int64_t>> running_;
  absl::flat_hash_map<const Instruction*, Claims> claims_;
  bool has_checked_a_claim_ = false;
  std::optional<std::string> fault_;
  // A loop has gone past its count. The run goes on, since it may yet find the true one.
  std::optional<std::string> overrun_;
};

absl::StatusOr<RunOutcome> CountTrips(const Module& module, const Arguments& arguments,
                                      int64_t max_steps) {
  LazyHeap heap({}, max_steps);
  LazyEvaluator evaluator(module, heap);
  TripCounter counter(module, heap);
  evaluator.watch_ops = std::bind_front(&TripCounter::ObserveSlice, &counter);
  evaluator.watch_loops = std::bind_front(&TripCounter::Observe, &counter);
  for (LazyArray* result : evaluator.Run(*module.entry(), arguments.AsLazyArrays(heap))) {
    // A loop inside a reducer or a map runs only when an element is read.
    if (!counter.has_checked_a_claim() && result->shape().byte_size() > 0)
      heap.Read(*result, IntList(result->shape().rank()));
  }
  if (counter.fault()) {
    return RunOutcome::Showed(
        {.description = *counter.fault() + InputsText(arguments), .witness = arguments});
  }
  HLOV_RETURN_IF_ERROR(heap.status());
  if (!counter.has_checked_a_claim()) return Invalid("nothing that is annotated was run");
  if (evaluator.unknown_op()) return CannotCompute(*evaluator.unknown_op());
  return RunOutcome::Agreed();
}

RunSeries CountTripsInRuns(const Module& module, int runs, const CheckOptions& options) {
  NotableValues notable;
  notable.AddFrom(module);
  RunSeries series;
  series.Run(runs, [&](int run) {
    if (run == 0 && options.first_input)
      return CountTrips(module, Arguments(*options.first_input), options.max_steps);
    const Arguments drawn(module, DistributionOfRun(run, /*may_round=*/true), options.seed + run,
                          notable);
    return CountTrips(module, drawn, options.max_steps);
  });
  return series;
}

Judgement CheckPlainModule(const Module& module, const CheckOptions& options) {
  // Most of a module has no bearing on its counters, and sweeping all that is slow. So that comes
  // last, after the runs.
  const ProofStatus quick = ProveAnnotations(module, options, SolverUse::kOnDemand);
  const int runs = quick.is_proved() ? options.runs_when_proved : options.runs;
  const RunSeries series = CountTripsInRuns(module, runs, options);
  if (series.refutation()) {
    Judgement judgement = Refuted(*series.refutation());
    judgement.contradicts_proof = quick.is_proved();
    return judgement;
  }
  if (const std::optional<std::string> claim = FindUncheckableClaim(module)) return Unknown(*claim);
  if (quick.is_proved()) return Proved();

  const ProofStatus thorough = ProveAnnotations(module, options, SolverUse::kSweeping);
  if (thorough.is_proved()) return Proved();
  return WithoutProof(series.agreed(), thorough.reason(), series.obstacle());
}

}  // namespace

bool HasAnnotations(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(Opcode::kWhile) && !(*op)[attr::kBackendConfig].empty()) return true;
    }
  }
  const absl::StatusOr<SliceClaims> slices = SliceClaimsOf(module);
  return !slices.ok() || !slices->empty();
}

Judgement CheckAnnotations(const Module& module, const CheckOptions& options) {
  if (IsPlainForOneDevice(module)) return CheckPlainModule(module, options);
  // A claim must hold on each device, whatever the others give it.
  const int64_t devices = RunCount(module);
  CheckOptions local = options;
  if (devices > 1 && local.first_input) local.first_input = RowsOfDevice(*local.first_input, 0);
  Judgement judgement = CheckPlainModule(LocalView(PlainView(module)), local);
  if (devices > 1 && judgement.witness) {
    const std::vector<Leaves> rows(devices, judgement.witness->Materialize());
    judgement.witness = Arguments(StackRows(rows));
  }
  return judgement;
}

}  // namespace hlov
