#pragma once

#include <functional>
#include <vector>

#include "hlov/core/runtime/cuda/cuda.h"

namespace hlov::gpu {

// Gives back what was taken from CUDA, last first.
class Resources {
 public:
  Resources() = default;
  Resources(const Resources&) = delete;
  Resources& operator=(const Resources&) = delete;
  ~Resources() { Release(); }

  template <typename T>
  void Add(const Call<T>& release, T resource) {
    // It fails only after an error that has already been reported, and nothing can be done.
    Add([&release, resource] { static_cast<void>(release(resource)); });
  }
  void Add(std::function<void()> release) { releases_.push_back(std::move(release)); }

  void Release() {
    while (!releases_.empty()) {
      releases_.back()();
      releases_.pop_back();
    }
  }

 private:
  std::vector<std::function<void()>> releases_;
};

}  // namespace hlov::gpu
