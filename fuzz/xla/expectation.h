// What a module should give on arguments with any floats, and how far off a right answer may be.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

struct Expectation {
  Leaves results;
  // For each result, an f64 array of its dimensions. Infinite where any value will do.
  Leaves tolerances;
};

// From the interpreter with bounds on the errors, or for a large module from hlov's compiler and
// the noise in its results.
absl::StatusOr<Expectation> ExpectationFor(const Module& module, const Leaves& arguments);

// False if any value would do for every element.
bool HasRightValues(const Expectation& expected);
// Describes the first element that is further off than it may be.
std::optional<std::string> FindMismatch(const Expectation& expected, const Leaves& actual);

}  // namespace hlov
