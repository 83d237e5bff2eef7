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
    releases_.emplace_back([&release, resource] { return release(resource); });
  }

  void Release() {
    while (!releases_.empty()) {
      // It fails only after an error that has already been reported, and nothing can be done.
      static_cast<void>(releases_.back()());
      releases_.pop_back();
    }
  }

 private:
  std::vector<std::function<CallResult()>> releases_;
};

}  // namespace hlov::gpu
