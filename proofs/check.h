// Checks a compilation step by step, from its modules and plan alone.
#pragma once

#include "hlov/core/ir/trace.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct CheckedStep {
  std::string pass;
  // `equivalence`, `in-place`, `annotations` or `plan`.
  std::string property;
  // False if the pass left the module as it was.
  bool changed = true;
  Judgement judgement;
};

struct CheckReport {
  // The weakest of the steps' verdicts.
  Verdict verdict() const;
  // The first refuted step, or null.
  const CheckedStep* culprit() const;

  std::vector<CheckedStep> steps;
};

// Every step must keep the module valid and its meaning the same. From layout assignment on,
// layouts must agree, and from copy insertion on, the module must be safe in place.
CheckReport CheckTrace(const Trace& trace, const CheckOptions& options = {});

}  // namespace hlov
