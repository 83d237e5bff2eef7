#pragma once

#include "hlov/passes/copies/coalescing.h"

namespace hlov::copies {

// Gives each result a buffer to itself, and each pinned result the buffer that it is pinned to.
// The computation's updates must have been placed.
//
// A result costs no copy if it is in that buffer already, or if its own buffer can be coalesced
// with that one. It costs two if it has to wait in a third buffer, as one side of a swap does.
void PlaceResults(Coalescing& state);

}  // namespace hlov::copies
