// Spreads modules, steps and regions over threads.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>

namespace hlov {

// Loops may nest. An inner one takes on threads as the outer ones run out of work, so that no more
// than `jobs` are busy at once.
class Workers {
 public:
  explicit Workers(int jobs) : idle_(jobs - 1) {}

  // Calls work(0), work(1) and so on, starting them in that order, and waits for all.
  void ForEach(int64_t count, absl::FunctionRef<void(int64_t)> work);

 private:
  bool TakeIdle();

  std::atomic<int> idle_;
};

}  // namespace hlov
