// Decides whether one step kept a module's meaning, by the cheapest means that settle it:
//
//   1. Hash-consing: the two modules give identical terms (terms/symbolic_run.h).
//   2. For small modules, the same with sweeping, in which Z3 merges terms that are equal.
//   3. The regions that changed, each proved or tested alone (regions/region_checker.h).
//   4. Runs of the whole modules, in the interpreter if they fit and lazily if not.
//   5. For a small module, the proofs of a region on all of it.
//   6. For a region that differs, a search for arguments that show it (regions/refutation.h).
//
// Only 4 and 6 can give `refuted`. Modules for several devices, or with library calls or async
// pairs, come to this through their views (device_steps.h).
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/samples.h"
#include "hlov/proofs/values/regions/region_checker.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// Does `after` give the results and have the effects of `before`, wherever that ends?
// Both must be verified. Modules with different signatures are an error, unless the second is
// the first one partitioned.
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
// The same, for modules that need no view. It does not compare their headers.
Judgement CheckPlainModules(const Module& before, const Module& after, const CheckOptions& options,
                            const StepContext& context);

absl::Status CheckSameSignature(const Module& before, const Module& after);

}  // namespace hlov
