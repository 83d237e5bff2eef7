#pragma once

#include <cstdint>
#include <string>

#include "hlov/core/runtime/backend.h"

namespace hlov {

struct CodeOptions {
  // Gives the interpreter's results bit for bit: no FMA, no reordered float sums, no approximations
  // and no tiled or library products of floats. FFTs still round differently, and on a GPU so do
  // transcendental functions.
  bool strict_float = false;
  // An LLVM name such as `x86-64-v3` or `sm_90`. If empty, the host or `sm_80`.
  std::string processor;
  // From this many operations on elements, a kernel is spread over the CPU's threads, or gets wide
  // loads or tiles on a GPU.
  int64_t min_parallel_work = 150'000;
  // A dot or convolution goes to a library from this many multiplications, or on the CPU gets
  // tiles.
  int64_t min_library_work = 200'000;
  Backend backend = Backend::kCpu;
  // On the CPU, each trip of a loop looks at RunOptions::interrupt.
  bool interruptible = false;
  // For fuzzing. Unless it is zero, the CPU's schedules are drawn from it, and even the smallest
  // arrays are cut into tiles and stages.
  uint64_t schedule_seed = 0;
};

}  // namespace hlov
