// Seeded values for runs.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/ir/module.h"

namespace hlov {

enum class ValueRange : uint8_t {
  // Small integers, and floats between -2 and 2. Loop bounds and indices drawn so stay sensible.
  kModerate,
  // The same, but floats are small whole numbers, so that sums are exact in any order.
  kExactSums,
  // Also the limits of each type, infinities, NaN, signed zeros and denormals.
  kWithExtremes,
};

// Draws each dynamic size of an array.
Shape WithRandomSizes(const Shape& shape, Random& random);

Literal RandomLiteral(const Shape& shape, ValueRange range, Random& random);

// The leaves of all the entry's parameters, with a row for each device if there are several.
absl::StatusOr<Leaves> RandomArguments(const Module& module, uint64_t seed,
                                       ValueRange range = ValueRange::kModerate);

}  // namespace hlov
