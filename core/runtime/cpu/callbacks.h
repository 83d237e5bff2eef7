// The functions of the runtime that compiled CPU code calls. Saved executables call them too, so
// their names and parameters are part of the file's format.
#pragma once

#include <map>

#include "hlov/core/runtime/routines.h"

namespace hlov {

// Compiled code passes this on, and reads only its first field.
struct RunState {
  // Never null.
  const std::atomic<bool>* interrupt;
  const std::vector<Routine>& routines;
  RunOptions options;
  // Of the last routine.
  absl::Status status;
  uint64_t rng_counter = 0;
};

// An array that a kernel is to get.
struct KernelSlice {
  int64_t allocation;
  int64_t offset;
};
// For one without bytes.
inline constexpr int64_t kNoAllocation = -1;

// By symbol.
std::map<std::string, void*> CpuCallbacks();

}  // namespace hlov
