// Runs trials in a child process, so that a crash, a hang or a memory blow-up of the compiler is a
// result like any other.
#pragma once

#include <chrono>
#include <filesystem>

#include "hlov/core/base/child_process.h"
#include "hlov/fuzz/trial/trial.h"

namespace hlov {

struct WorkerLimits {
  // For each stage of a trial, such as one pass.
  std::chrono::milliseconds time = std::chrono::seconds(60);
  int64_t memory_bytes = int64_t{4} << 30;
};

class Worker {
 public:
  explicit Worker(TrialOptions options, WorkerLimits limits = {})
      : options_(std::move(options)), limits_(limits) {}

  // The child lives on from one trial to the next, and is replaced if it has died.
  absl::Status Start(const Trial& trial);
  // Takes in what the child has said, without waiting. Gives the result once there is one.
  std::optional<absl::StatusOr<TrialResult>> Poll();
  // Waits a moment, or until one of the workers has something to say.
  static void WaitForAny(absl::Span<Worker* const> workers);

  // Starts the trial, and waits for its result.
  absl::StatusOr<TrialResult> Run(const Trial& trial);

 private:
  // The child's main loop.
  void Serve(LineChannel& parent);
  void EnterStage(std::string stage);
  TrialResult BlameStage(const char* property, std::string seen) const;

  TrialOptions options_;
  WorkerLimits limits_;
  ChildProcess child_;
  // Holds the inputs of the running trial, if they are large.
  std::shared_ptr<const std::filesystem::path> inputs_folder_;
  // The last that the child announced, which is the culprit if it dies or hangs.
  std::string stage_;
  std::chrono::steady_clock::time_point stage_start_;
};

}  // namespace hlov
