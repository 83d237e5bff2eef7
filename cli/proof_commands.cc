// prove and prove-buffers.
#include <nlohmann/json.hpp>

#include "hlov/cli/io.h"
#include "hlov/cli/proof_options.h"
#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/values/equivalence.h"

namespace hlov::cli {
namespace {

absl::StatusOr<CheckOptions> OptionsFor(const Module& module, const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(CheckOptions options, ProofOptions(flags));
  if (!flags.inputs.empty()) {
    HLOV_ASSIGN_OR_RETURN(options.first_input, LoadArguments(module, flags));
  }
  return options;
}

Outcome Report(const Judgement& judgement, const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const std::string saved, SaveWitness(judgement, flags));
  const std::string verdict(Name(judgement.verdict));
  Print(flags, {{"verdict", verdict}, {"reason", judgement.reason}},
        absl::StrCat(verdict, judgement.reason.empty() ? "" : ": ", judgement.reason, "\n", saved));
  if (judgement.verdict == Verdict::kProved) return kFine;
  return judgement.verdict == Verdict::kRefuted ? kFault : kUndecided;
}

}  // namespace

Outcome Prove(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const Module before, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const Module after, LoadModule(flags.second_file));
  if (VerifyFusionLayouts(before).ok()) HLOV_RETURN_IF_ERROR(VerifyFusionLayouts(after));
  HLOV_ASSIGN_OR_RETURN(const CheckOptions options, OptionsFor(before, flags));
  HLOV_ASSIGN_OR_RETURN(const Judgement equivalence, CheckEquivalence(before, after, options));
  if (equivalence.verdict == Verdict::kRefuted || !HasAnnotations(after))
    return Report(equivalence, flags);
  // A back end acts on trip counts, so the result's must be true.
  const Judgement counts = CheckAnnotations(after, options);
  return Report(counts.verdict > equivalence.verdict ? counts : equivalence, flags);
}

Outcome ProveBuffers(const Flags& flags) {
  HLOV_ASSIGN_OR_RETURN(const Module module, LoadModule(flags.module));
  HLOV_ASSIGN_OR_RETURN(const CheckOptions options, OptionsFor(module, flags));
  if (flags.second_file.empty()) return Report(CheckBuffers(module, nullptr, options), flags);
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.second_file));
  HLOV_ASSIGN_OR_RETURN(const BufferPlan plan, ParsePlan(text, module, flags.second_file));
  return Report(CheckBuffers(module, &plan, options), flags);
}

}  // namespace hlov::cli
