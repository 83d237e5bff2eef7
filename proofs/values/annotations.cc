// Trip counts. Both the proof and the runs look only at what a loop's condition depends on.
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/lazy_evaluator.h"
#include "hlov/proofs/equivalence.h"
#include "hlov/proofs/symbolic_run.h"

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

struct TripRun {
  std::optional<std::string> fault;
  absl::Status obstacle;
};

TripRun CountTrips(const Module& module, const Arguments& arguments, int64_t max_steps) {
  TripRun run;
  LazyHeap heap({}, max_steps);
  LazyEvaluator evaluator(module, heap);
  // The claim of a loop that has gone past it, and not yet ended.
  std::optional<std::string> overrun;
  bool has_counted = false;
  evaluator.watch_loops = [&](const Instruction& loop, int64_t trips, bool ended) {
    if (run.fault || loop[attr::kBackendConfig].empty()) return;
    const std::optional<int64_t> claim = AnnotatedTripCount(loop);
    has_counted |= claim && ended;
    if (!claim || (ended ? trips == *claim : trips <= *claim || overrun)) return;
    const std::string text =
        absl::StrCat(Describe(loop), " is annotated with ", *claim, " trips, but takes ");
    if (ended) {
      run.fault = absl::StrCat(text, trips);
      heap.Fail(absl::CancelledError());
    } else {
      overrun = text + "more";
    }
  };
  // A loop inside a reducer or a map runs only when an element is read.
  for (LazyArray* result : evaluator.Run(*module.entry(), arguments.On(heap))) {
    if (!has_counted && result->shape().byte_size() > 0)
      heap.Read(*result, IntList(result->shape().rank()));
  }
  if (!run.fault) run.fault = overrun;
  run.obstacle = heap.status();
  if (!has_counted) run.obstacle.Update(Invalid("no loop with a trip count was run"));
  if (!evaluator.unknown_op().empty())
    run.obstacle.Update(Unsupported("hlov cannot compute ", evaluator.unknown_op()));
  return run;
}

}  // namespace

bool HasAnnotations(const Module& module) {
  const auto is_annotated = [](const Instruction* op) {
    return op->Is(Opcode::kWhile) && AnnotatedTripCount(*op);
  };
  return absl::c_any_of(module.PostOrder(), [&](const Computation* computation) {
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
    const Arguments arguments =
        i == 0 && options.first_input
            ? Arguments(*options.first_input)
            : Arguments(module, StyleOfRun(i, /*may_round=*/true), options.seed + i, notable);
    const TripRun run = CountTrips(module, arguments, options.max_steps);
    if (run.fault) {
      return {Verdict::kRefuted, *run.fault + InputsText(arguments), arguments,
              /*contradicts_proof=*/failure.empty()};
    }
    obstacle.Update(run.obstacle);
    agreed += run.obstacle.ok() ? 1 : 0;
  }
  if (!failure.empty()) failure = WhyUnproved(module, options, TermTable::Solving::kSweeping);
  return failure.empty() ? Proved() : WithoutProof(agreed, failure, obstacle);
}

}  // namespace hlov
