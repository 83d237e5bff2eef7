#include "hlov/proofs/check/workers.h"

#include <thread>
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
  std::vector<std::jthread> helpers;
  const auto help = [&] {
    for (int64_t i = next++; i < count; i = next++) work(i);
    ++idle_;
  };
  for (int64_t i = next++; i < count; i = next++) {
    while (next + std::ssize(helpers) < count && TakeIdle()) helpers.emplace_back(help);
    work(i);
  }
  // While this thread waits, the helpers' inner loops may have its place.
  const int lent = helpers.empty() ? 0 : 1;
  idle_ += lent;
  helpers.clear();
  idle_ -= lent;
}

}  // namespace hlov
