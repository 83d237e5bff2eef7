// What check, prove and prove-buffers share.
#pragma once

#include "hlov/cli/flag_set.h"
#include "hlov/cli/io.h"
#include "hlov/proofs/verdict.h"

namespace hlov::cli {

inline constexpr absl::string_view kVerdictsHelp =
    "proved: holds for every input, trip count and legal order. refuted: a run showed the fault.\n"
    "proved-real: holds with floats as real numbers, so results may round differently.\n"
    "tested: no proof, but runs agreed. unknown: neither.\n";
// Describes ReportJudgement.
inline constexpr absl::string_view kOnlyProofsPassHelp =
    "Exits 0 for a proof, 1 for refuted, and otherwise 3.";

struct ProofFlags {
  std::string witness;
  ArgumentSource arguments;
  std::string emit_smt;
  int jobs = AvailableCores();
};
// All but --jobs.
void AddProofFlags(FlagSet& set, ProofFlags& flags);

// Leaves out the arrays of --inputs, which belong to one module.
absl::StatusOr<CheckOptions> CheckOptionsFor(const ProofFlags& flags);
absl::StatusOr<CheckOptions> CheckOptionsFor(const ProofFlags& flags, const Module& module);

// Writes --witness, if it is given and there is one, and appends a line about that to `text`.
absl::Status SaveWitness(const Judgement& judgement, const ProofFlags& flags, std::string& text);

// Ends a command that has a single verdict.
Outcome ReportJudgement(const Judgement& judgement, const ProofFlags& flags,
                        const Printer& printer);

}  // namespace hlov::cli
