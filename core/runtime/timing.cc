#include "hlov/core/runtime/timing.h"

namespace hlov {
namespace {

// The first run touches the memory, and on a GPU the second captures the graphs.
constexpr size_t kWarmUpRuns = 2;
// Odd, so that the median is one of the times.
constexpr size_t kMinRuns = 11;
constexpr size_t kMaxRuns = 1001;
// Between those two, runs go on for this long.
constexpr double kEnoughMs = 200;

bool NeedsMoreRuns(size_t runs, const Stopwatch& since_start) {
  if (runs < kWarmUpRuns + kMinRuns) return true;
  return runs < kWarmUpRuns + kMaxRuns && since_start.milliseconds() < kEnoughMs;
}

}  // namespace

absl::StatusOr<Timing> TimeRuns(const Executable& executable, absl::Span<const Literal> arguments,
                                const RunOptions& options) {
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, executable.NewWorkspace(options.max_bytes));
  std::vector<double> times;
  const Stopwatch since_start;
  while (NeedsMoreRuns(times.size(), since_start)) {
    HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
    const Stopwatch run;
    HLOV_RETURN_IF_ERROR(workspace.Execute(options));
    times.push_back(run.milliseconds());
  }
  times.erase(times.begin(), times.begin() + kWarmUpRuns);
  absl::c_sort(times);
  return Timing{.median_ms = times[times.size() / 2], .runs = static_cast<int>(times.size())};
}

}  // namespace hlov
