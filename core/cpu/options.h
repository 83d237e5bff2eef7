#pragma once

#include <cstdint>
#include <string>

namespace hlov::cpu {

struct Options {
  // Gives the interpreter's results bit for bit: no FMA, no reordered float sums, no approximations
  // and no oneDNN. Only FFTs still round differently.
  bool strict_float = false;
  // An LLVM name such as `x86-64-v3`; the host if empty.
  std::string processor;
  // A kernel is spread over threads from this many operations on elements.
  int64_t min_parallel_work = 150'000;
  // A dot or convolution goes to oneDNN from this many multiplications.
  int64_t min_library_work = 200'000;
};

}  // namespace hlov::cpu
