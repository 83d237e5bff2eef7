#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Gives each loop the `known_trip_count` that hlov can work out, and takes away any other.
bool AnnotateTripCounts(Module& module);

}  // namespace hlov
