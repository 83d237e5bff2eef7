#include "hlov/proofs/workers.h"

#include <future>
#include <vector>

namespace hlov {

bool Workers::TakeIdle() {
  int idle = idle_.load();
  while (idle > 0) {
    if (idle_.compare_exchange_weak(idle, idle - 1)) return true;
  }
  return false;
}

void Workers::ForEach(int64_t count, absl::FunctionRef<void(int64_t)> work) {
  std::atomic<int64_t> next = 0;
  const auto work_until_done = [&] {
    while (true) {
      const int64_t item = next.fetch_add(1);
      if (item >= count) break;
      work(item);
    }
    ++idle_;
  };

  // The calling thread works too. Before each item, it takes on any threads that have come free.
  std::vector<std::future<void>> threads;
  while (true) {
    const int64_t item = next.fetch_add(1);
    if (item >= count) break;
    while (next + std::ssize(threads) < count) {
      if (!TakeIdle()) break;
      threads.push_back(std::async(std::launch::async, work_until_done));
    }
    work(item);
  }
  if (threads.empty()) return;

  // While this thread waits for the others, their inner loops may have its place.
  ++idle_;
  for (std::future<void>& thread : threads) thread.get();
  --idle_;
}

}  // namespace hlov
