#include "hlov/core/runtime/timing.h"

namespace hlov {

absl::StatusOr<Timing> TimeRuns(const Executable& executable, absl::Span<const Literal> arguments) {
  constexpr size_t kWarmUpRuns = 2;
  constexpr size_t kMinRuns = 11;
  constexpr size_t kMaxRuns = 1001;
  constexpr double kEnoughMs = 200;
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, executable.NewWorkspace());
  std::vector<double> times;
  const Stopwatch all;
  while (times.size() < kWarmUpRuns + kMinRuns ||
         (times.size() < kWarmUpRuns + kMaxRuns && all.milliseconds() < kEnoughMs)) {
    HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
    const Stopwatch run;
    HLOV_RETURN_IF_ERROR(workspace.Execute());
    times.push_back(run.milliseconds());
  }
  times.erase(times.begin(), times.begin() + kWarmUpRuns);
  absl::c_sort(times);
  return Timing{times[times.size() / 2], static_cast<int>(times.size())};
}

}  // namespace hlov
