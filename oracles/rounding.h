// Tells a fault from rounding, where a step is allowed to round differently.
#pragma once

#include "hlov/oracles/observation.h"

namespace hlov {

// From the narrowest float type in the module.
Tolerance RoundingTolerance(const Module& module);

// Given two runs on `input` that differ, describes a difference that rounding does not explain.
//
// Outputs that depend on no float must be exact. Any other difference counts only if the input and
// all values of the original are finite and moderate, and it is past the tolerance, and it stays so
// with both modules evaluated in f64 on inputs that are slightly moved, while the original's own
// result hardly moves.
std::optional<std::string> FindDifferenceBeyondRounding(const Module& before, const Module& after,
                                                        const Leaves& input,
                                                        const Observation& expected,
                                                        const Observation& actual,
                                                        int64_t max_steps);

}  // namespace hlov
