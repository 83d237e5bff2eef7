#include "hlov/core/runtime/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>

namespace hlov {
namespace {

constexpr auto kStayAwake = std::chrono::microseconds(500);

// Spins until `done`, now and then offering the core to others, or until `deadline`.
template <typename Done>
bool SpinUntil(std::chrono::steady_clock::time_point deadline, const Done& done) {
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
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Serve(); });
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
  if (std::exchange(owner, getpid()) != getpid()) pool = new ThreadPool(AvailableCores());
  return *pool;
}

void ThreadPool::RunShare(int64_t share) {
  (*work_)(count_* share / shares_, count_ * (share + 1) / shares_);
  --unfinished_;
}

bool ThreadPool::RunAnyShare() {
  for (int64_t share = unclaimed_; share > 0;) {
    if (unclaimed_.compare_exchange_weak(share, share - 1)) {
      RunShare(share);
      return true;
    }
  }
  return false;
}

void ThreadPool::ParallelFor(int64_t count, Work work) {
  const std::unique_lock job(job_mutex_, std::try_to_lock);
  if (!job || count < 2 || workers_.empty()) return work(0, count);
  work_ = &work;
  count_ = count;
  unfinished_ = shares_ = std::min<int64_t>(count, threads());
  unclaimed_ = shares_ - 1;
  if (sleepers_ > 0) {
    const std::lock_guard lock(sleep_mutex_);
    wake_.notify_all();
  }
  // Always taking the first share keeps its data in this core's cache from one job to the next.
  RunShare(0);
  while (RunAnyShare()) {
  }
  SpinUntil(std::chrono::steady_clock::time_point::max(), [&] { return unfinished_ == 0; });
}

void ThreadPool::Serve() {
  const auto wanted = [&] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    if (!SpinUntil(std::chrono::steady_clock::now() + kStayAwake, wanted)) {
      std::unique_lock lock(sleep_mutex_);
      ++sleepers_;
      wake_.wait(lock, wanted);
      --sleepers_;
    }
    RunAnyShare();
  }
}

}  // namespace hlov
