// Compares a run of compiled code with the interpreter's, element by element.
//
// An element that has the interpreter's bits is right. For any other, the lazy interpreter says how
// far rounding could have moved that one element, or that HLO leaves it open. So a NaN, a tie or an
// overflow excuses what depends on it, and nothing else.
#pragma once

#include "hlov/oracles/compare/observation.h"

namespace hlov {

// What the code may do otherwise than the interpreter.
enum class Leeway : uint8_t {
  kNone,
  // It may reorder sums, fuse roundings, approximate functions and lose the sign of a zero.
  kRounding,
  // Its passes may also make another value of a NaN or an infinity, as XLA's do.
  kDrift,
};

struct ElementCounts {
  ElementCounts& operator+=(const ElementCounts& other) {
    compared += other.compared;
    excused += other.excused;
    return *this;
  }

  int64_t compared = 0;
  // These differed where any value would do.
  int64_t excused = 0;
};

struct ResultComparison {
  std::optional<std::string> difference;
  // Set if the runs differ, and nothing can say whether they may.
  std::optional<std::string> undecided;
  ElementCounts elements;
};

// `expected` is the interpreter's run of the module on the inputs.
ResultComparison CompareResults(const Module& module, const Leaves& inputs,
                                const Observation& expected, const Observation& actual,
                                Leeway leeway);

}  // namespace hlov
