#pragma once

#include <chrono>

#include "hlov/core/runtime/executable.h"

namespace hlov {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Timing {
  double median_ms = 0;
  int runs = 0;
};

// Times warm runs in one workspace. Placing the arguments is not timed.
absl::StatusOr<Timing> TimeRuns(const Executable& executable, absl::Span<const Literal> arguments,
                                const RunOptions& options = {});

}  // namespace hlov
