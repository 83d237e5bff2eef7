// Runs CPU code with each argument and result against a page that may not be touched. An access
// past that end of an array then crashes, though what it read would have been dropped.
#pragma once

#include "hlov/core/runtime/executable.h"

namespace hlov {

enum class FencedEnd : uint8_t { kFirst, kLast };

struct NativeRun {
  Leaves arguments_afterwards;
  Leaves results;
};

// Only code for one CPU device and static sizes runs in the caller's memory.
bool CanRunFenced(const Executable& executable);

// Results start as garbage, so an element that is never written shows too.
absl::StatusOr<NativeRun> RunFenced(const Executable& executable, const Leaves& arguments,
                                    FencedEnd end, const RunOptions& options);

}  // namespace hlov
