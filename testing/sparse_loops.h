#pragma once

#include <cstdint>
#include <string>

namespace hlov {

// Loops that read and update a few elements of a large carry on each trip.
enum class SparseLoop : uint8_t { kReadAfterUpdate, kUpdateInBranch, kUpdateInInnerLoop };

// The carry is a donated argument of `size` elements, so nothing in a run has to touch all of it.
std::string SparseLoopText(SparseLoop kind, int64_t size, int64_t trips);

}  // namespace hlov
