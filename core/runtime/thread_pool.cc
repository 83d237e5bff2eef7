#include "hlov/core/runtime/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>

namespace hlov {
namespace {

// Longer than the serial work between two kernels of a typical loop.
constexpr auto kStayAwake = std::chrono::microseconds(500);

// Spins until `done`, now and then offering the core to others, or until `deadline`.
template <typename Done>
bool SpinUntil(std::chrono::steady_clock::time_point deadline, const Done& done) {
  // Reading the clock and yielding cost far more than one look at `done`.
  constexpr int kSpinsPerYield = 4096;
  while (true) {
    for (int i = 0; i < kSpinsPerYield; ++i) {
      if (done()) return true;
    }
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
}

}  // namespace

int AvailableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(/*pid=*/0, sizeof cores, &cores) != 0) return 1;
  return CPU_COUNT(&cores);
}

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { WorkerLoop(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

ThreadPool& ThreadPool::Default() {
  static std::mutex mutex;
  static ThreadPool* pool = nullptr;
  static pid_t owner = 0;
  const std::lock_guard lock(mutex);
  // Threads do not survive a fork, so a child needs a pool of its own.
  const pid_t process = getpid();
  if (owner != process) {
    owner = process;
    pool = new ThreadPool(AvailableCores());
  }
  return *pool;
}

void ThreadPool::RunShare(int64_t share) {
  const int64_t begin = count_ * share / shares_;
  const int64_t end = count_ * (share + 1) / shares_;
  (*work_)(begin, end);
  --unfinished_;
}

std::optional<int64_t> ThreadPool::ClaimShare() {
  int64_t share = unclaimed_;
  while (share > 0) {
    // If it fails, it reloads `share`.
    if (unclaimed_.compare_exchange_weak(share, share - 1)) return share;
  }
  return std::nullopt;
}

void ThreadPool::ParallelFor(int64_t count, Work work) {
  const std::unique_lock job(job_mutex_, std::try_to_lock);
  if (!job.owns_lock() || count < 2 || workers_.empty()) {
    work(0, count);
    return;
  }
  work_ = &work;
  count_ = count;
  shares_ = std::min<int64_t>(count, threads());
  unfinished_ = shares_;
  unclaimed_ = shares_ - 1;
  if (sleepers_ > 0) {
    const std::lock_guard lock(sleep_mutex_);
    wake_.notify_all();
  }
  // Always taking the first share keeps its data in this core's cache from one job to the next.
  RunShare(0);
  while (true) {
    const std::optional<int64_t> share = ClaimShare();
    if (!share) break;
    RunShare(*share);
  }
  SpinUntil(std::chrono::steady_clock::time_point::max(), [&] { return unfinished_ == 0; });
}

void ThreadPool::WorkerLoop() {
  const auto is_needed = [&] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    if (!SpinUntil(std::chrono::steady_clock::now() + kStayAwake, is_needed)) {
      std::unique_lock lock(sleep_mutex_);
      ++sleepers_;
      wake_.wait(lock, is_needed);
      --sleepers_;
    }
    const std::optional<int64_t> share = ClaimShare();
    if (share) RunShare(*share);
  }
}

}  // namespace hlov
