#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace hlov {

// Runs one job at a time. A job is cut into equal shares, one for each thread, which threads claim
// by counting down. So a worker that is slow to wake delays nobody: the caller takes its share.
//
// Workers spin for a moment after a job, since in a loop the next one is microseconds away, and
// then sleep.
class ThreadPool {
 public:
  using Work = absl::FunctionRef<void(int64_t begin, int64_t end)>;

  // `threads` includes the caller's.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // One thread for each core that the process may use.
  static ThreadPool& Default();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }
  // Splits [0, count) into one range a thread. While the pool is busy, the caller does it all.
  void ParallelFor(int64_t count, Work work);

 private:
  // Fields that threads spin on get a line of their own.
  static constexpr size_t kCacheLineBytes = 64;

  void RunShare(int64_t share);
  std::optional<int64_t> ClaimShare();
  void WorkerLoop();

  std::mutex job_mutex_;
  // Written before `unclaimed_` is raised, and read only by a thread that holds a share.
  const Work* work_ = nullptr;
  int64_t count_ = 0;
  int64_t shares_ = 0;
  // The shares 1 to `unclaimed_` are free.
  alignas(kCacheLineBytes) std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> unfinished_ = 0;

  alignas(kCacheLineBytes) std::mutex sleep_mutex_;
  std::condition_variable wake_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

// How many cores the process may run on.
int AvailableCores();

}  // namespace hlov
