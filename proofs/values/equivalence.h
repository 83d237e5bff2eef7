#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/regions/region_checker.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// Does `after` give the results and have the effects of `before`, wherever that ends?
// Both must be verified. Modules with different signatures are an error.
absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options = {});

// What the steps of one compilation share.
struct StepContext {
  Samples& samples;
  RegionChecker& regions;
  // Asked before whole modules are compiled to look for a witness, which takes seconds.
  std::function<bool()> needs_witness = [] { return true; };
};

// The same, for modules of one signature.
Judgement CheckEquivalence(const Module& before, const Module& after, const CheckOptions& options,
                           const StepContext& context);
absl::Status CheckSameSignature(const Module& before, const Module& after);

// In values/annotations.cc. Is all that the `backend_config`s claim true?
bool HasAnnotations(const Module& module);
Judgement CheckAnnotations(const Module& module, const CheckOptions& options = {});

}  // namespace hlov
