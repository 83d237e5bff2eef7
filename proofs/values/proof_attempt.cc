#include "hlov/proofs/values/proof_attempt.h"

#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

using symbolic::SymbolicRun;

// Loop simplification removes loops of no trip or one. Longer ones are left to the induction.
constexpr int kUsualUnrolledTrips = 1;
// For a second try, if the step has changed the number of loops and so may have unrolled one.
constexpr int kMostUnrolledTrips = 8;

int64_t CountLoops(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : module.PostOrder()) {
    count += absl::c_count_if(computation->instructions(),
                              [](const Instruction* op) { return op->Is(Opcode::kWhile); });
  }
  return count;
}

ProofAttempt Attempt(const Module& before, const Module& after, const CheckOptions& options,
                     SolverUse solver_use, SymbolicRun::Options run_options) {
  TermTable terms(options, solver_use);
  SymbolicRun run(terms, run_options);
  const ProofStatus status = run.ProveEquivalent(before, after);
  if (status.is_proved()) return {.status = status};
  const char* budget_note = terms.solver_gave_up() ? ", and Z3 ran out of its budget" : "";
  return {.status = ProofStatus::Failure(absl::StrCat(status.reason(), budget_note)),
          .hints = terms.hints(),
          .may_have_lost_order = run.may_have_lost_order()};
}

}  // namespace

ProofAttempt ProveByHashConsing(const Module& before, const Module& after,
                                const CheckOptions& options) {
  return Attempt(before, after, options, SolverUse::kNever, SymbolicRun::Options());
}

ProofAttempt ProveBySweeping(const Module& before, const Module& after, const CheckOptions& options,
                             NanEquality nans_in_outputs) {
  const auto attempt = [&](int max_unrolled_trips) {
    return Attempt(before, after, options, SolverUse::kSweeping,
                   {.max_unrolled_trips = max_unrolled_trips, .nans_in_outputs = nans_in_outputs});
  };
  ProofAttempt first = attempt(kUsualUnrolledTrips);
  if (first.status.is_proved() || CountLoops(before) == CountLoops(after)) return first;
  ProofAttempt second = attempt(kMostUnrolledTrips);
  second.hints.insert(second.hints.begin(), first.hints.begin(), first.hints.end());
  return second;
}

}  // namespace hlov
