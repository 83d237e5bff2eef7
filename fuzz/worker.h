// Runs trials in a child process, so that a crash or a hang of the compiler is a result like any other.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "hlov/fuzz/trial.h"

namespace hlov {

class Worker {
 public:
  static constexpr std::chrono::seconds kDefaultTimeLimit{120};

  explicit Worker(TrialOptions options, std::chrono::milliseconds time_limit = kDefaultTimeLimit)
      : options_(std::move(options)), time_limit_(time_limit) {}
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
  [[noreturn]] void Serve(int socket);
  // Gives the child's wait status.
  int Stop();

  TrialOptions options_;
  std::chrono::milliseconds time_limit_;
  pid_t child_ = 0;
  int socket_ = -1;
  std::string received_;
  std::string stage_;
  std::chrono::steady_clock::time_point started_;
};

}  // namespace hlov
