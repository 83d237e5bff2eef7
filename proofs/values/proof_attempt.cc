#include "hlov/proofs/values/proof_attempt.h"

#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

using symbolic::SymbolicRun;

// Loop simplification removes loops of no trip or one. Longer ones are left to the induction.
constexpr int kUsualUnrolledTrips = 1;
// For a second try, if the step has changed the number of loops and so may have unrolled one.
constexpr int kMostUnrolledTrips = 32;

int64_t CountLoops(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : module.PostOrder()) {
    count += absl::c_count_if(computation->instructions(),
                              [](const Instruction* op) { return op->Is(Opcode::kWhile); });
  }
  return count;
}

ProofAttempt Attempt(const Module& before, const Module& after, const CheckOptions& options,
                     SolverUse solver_use, SymbolicRun::Options run_options,
                     FloatModel floats = FloatModel::kBits) {
  TermTable terms(options, solver_use, floats);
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
  const SymbolicRun::Options run_options = {.max_unrolled_trips = kUsualUnrolledTrips,
                                            .nans_in_outputs = nans_in_outputs};
  // Nearly all of Z3's time in a sweep goes into pairs that only look alike.
  ProofAttempt first =
      Attempt(before, after, options, SolverUse::kSweepingNormalForms, run_options);
  if (first.status.is_proved()) return first;
  return Attempt(before, after, options, SolverUse::kSweeping, run_options);
}

ProofAttempt ProveOnDemand(const Module& before, const Module& after, const CheckOptions& options,
                           NanEquality nans_in_outputs, FloatModel floats) {
  const auto attempt = [&](int max_unrolled_trips, bool counts_trips) {
    return Attempt(before, after, options, SolverUse::kOnDemand,
                   {.max_unrolled_trips = max_unrolled_trips,
                    .counts_trips = counts_trips,
                    .nans_in_outputs = nans_in_outputs},
                   floats);
  };
  ProofAttempt plain = attempt(kUsualUnrolledTrips, /*counts_trips=*/false);
  if (plain.status.is_proved() || CountLoops(before) + CountLoops(after) == 0) return plain;
  if (CountLoops(before) != CountLoops(after)) {
    ProofAttempt unrolled = attempt(kMostUnrolledTrips, /*counts_trips=*/false);
    if (unrolled.status.is_proved()) return unrolled;
    absl::c_move(unrolled.hints, std::back_inserter(plain.hints));
  }
  ProofAttempt counted = attempt(kUsualUnrolledTrips, /*counts_trips=*/true);
  return counted.status.is_proved() ? counted : plain;
}

}  // namespace hlov
