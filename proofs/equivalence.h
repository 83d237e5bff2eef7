#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

class Samples;

// Does `after` give the results and have the effects of `before`, wherever that ends?
// Both must be verified. Modules with different signatures are an error.
absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options = {});
// The same, reusing the runs of earlier checks.
absl::StatusOr<Judgement> CheckEquivalence(const Module& before, const Module& after,
                                           const CheckOptions& options, Samples& samples);

// Is every `known_trip_count` true? None if the module has no such annotation.
std::optional<Judgement> CheckAnnotations(const Module& module, const CheckOptions& options,
                                          Samples& samples);

}  // namespace hlov
