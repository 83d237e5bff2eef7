#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/cli/proof_flags.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/proofs/values/annotations.h"
#include "hlov/proofs/values/equivalence.h"

namespace hlov::cli {
namespace {

struct ProveFlags {
  std::string before;
  std::string after;
  bool may_round = false;
  ProofFlags proof;
};

void Declare(FlagSet& set, ProveFlags& flags) {
  set.Add("before", flags.before, "The original module").Required();
  set.Add("after", flags.after, "The module that is to stand for it").Required();
  set.AddSwitch("--real", flags.may_round,
                "Let floats round differently, as most of XLA's passes may");
  AddJobs(set, flags.proof.jobs, "Threads");
  AddProofFlags(set, flags.proof);
}

absl::StatusOr<Judgement> Judge(const Module& before, const Module& after,
                                const CheckOptions& options) {
  HLOV_ASSIGN_OR_RETURN(Judgement equivalence, CheckEquivalence(before, after, options));
  if (equivalence.verdict == Verdict::kRefuted || !HasAnnotations(after)) return equivalence;
  // A back end acts on trip counts, so the result's must be true.
  const Judgement trip_counts = CheckAnnotations(after, options);
  const bool is_weaker = trip_counts.verdict > equivalence.verdict;
  return is_weaker ? trip_counts : equivalence;
}

Outcome Execute(const ProveFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = {flags.before, flags.after, flags.proof.arguments.file},
                                 .writes = {flags.proof.witness}}));
  HLOV_ASSIGN_OR_RETURN(const Module before, LoadModule(flags.before));
  HLOV_ASSIGN_OR_RETURN(const Module after, LoadModule(flags.after));
  if (VerifyFusionLayouts(before).ok()) HLOV_RETURN_IF_ERROR(VerifyFusionLayouts(after));
  HLOV_ASSIGN_OR_RETURN(CheckOptions options, CheckOptionsFor(flags.proof, before));
  options.may_round = flags.may_round;
  HLOV_ASSIGN_OR_RETURN(const Judgement judgement, Judge(before, after, options));
  return ReportJudgement(judgement, flags.proof, context.printer);
}

}  // namespace

Command ProveCommand() {
  return MakeCommand({.name = "prove",
                      .summary = "Check that two modules are equivalent",
                      .details = absl::StrCat(kVerdictsHelp, kOnlyProofsPassHelp)},
                     Declare, Execute);
}

}  // namespace hlov::cli
