struct WorkerLimits {
  std::chrono::milliseconds time = std::chrono::seconds(60);
  int64_t memory_bytes = int64_t{4} << 30;
};

// Runs trials in a child process, so that a crash, a hang or a memory blow-up of the compiler is a
// result like any other.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "hlov/fuzz/trial.h"

namespace hlov {

class Worker {
 public:
  explicit Worker(TrialOptions options, WorkerLimits limits = {})
      : options_(std::move(options)), limits_(limits) {}
  ~Worker() { Stop(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // The child lives on from one trial to the next, and is replaced if it has died.
  absl::Status Start(const Trial& trial);
  // Takes in what the child has said, without waiting. Gives the result once there is one.
  std::optional<absl::StatusOr<TrialResult>> Poll();
  // Waits a moment, or until one of the workers has something to say.
  static void WaitForAny(absl::Span<Worker* const> workers);

  absl::StatusOr<TrialResult> Run(const Trial& trial);

 private:
  [[noreturn]] void Serve(int socket) noexcept;
  std::string LastWords() const;
  // Gives the child's wait status.
  int Stop();

  TrialOptions options_;
  WorkerLimits limits_;
  pid_t child_ = 0;
  int socket_ = -1;
  // A file in memory that takes the child's standard error.
  int errors_ = -1;
  std::string received_;
  std::string stage_;
  std::chrono::steady_clock::time_point started_;
};

}  // namespace hlov
