#include "hlov/proofs/values/proof_attempt.h"

#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace {

constexpr int kMaxUnrolledTrips = 8;

int64_t CountLoops(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : module.PostOrder()) {
    count += absl::c_count_if(computation->instructions(),
                              [](const Instruction* op) { return op->Is(Opcode::kWhile); });
  }
  return count;
}

ProofAttempt Attempt(const Module& before, const Module& after, const CheckOptions& options,
                     TermTable::Solving solving, SymbolicRun::Options run_options) {
  TermTable terms(options, solving);
  SymbolicRun run(terms, run_options);
  const std::string failure = run.Compare(before, after);
  if (failure.empty()) return {};
  return {absl::StrCat(failure, terms.solver_gave_up() ? ", and Z3 ran out of its budget" : ""),
          terms.hints(), run.may_have_lost_order()};
}

}  // namespace

ProofAttempt CompareTerms(const Module& before, const Module& after, const CheckOptions& options) {
  return Attempt(before, after, options, TermTable::Solving::kNever, {});
}

ProofAttempt CompareBySweeping(const Module& before, const Module& after,
                               const CheckOptions& options, Nans nans_in_results) {
  const auto attempt = [&](int unroll) {
    return Attempt(before, after, options, TermTable::Solving::kSweeping,
                   {.unroll = unroll, .nans_in_results = nans_in_results});
  };
  ProofAttempt first = attempt(/*unroll=*/1);
  if (!first.failure || CountLoops(before) == CountLoops(after)) return first;
  ProofAttempt second = attempt(kMaxUnrolledTrips);
  second.hints.insert(second.hints.begin(), first.hints.begin(), first.hints.end());
  return second;
}

}  // namespace hlov
