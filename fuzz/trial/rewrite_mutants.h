// Holds the prover to the interpreter on mutants of textbook rewrites (generate/rewrite_pairs.h).
// Most are wrong by one number, and so are what a flaw in a normal form would let through.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct RewriteMutant {
  std::string mutation;
  // Proved, proved-real or unknown. No test goes with these proofs, which could hide a false one.
  Verdict verdict = Verdict::kUnknown;
  // Set if a run shows that the proof, or a formula of either module, is wrong. It has both
  // modules.
  std::optional<std::string> contradiction;
};

RewriteMutant CheckRewriteMutant(const CheckOptions& options, Random& random);

}  // namespace hlov
