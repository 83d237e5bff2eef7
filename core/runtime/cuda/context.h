#pragma once

#include <absl/functional/function_ref.h>

#include "hlov/core/runtime/cuda/resources.h"

namespace hlov::gpu {

// The primary context of the first device. It is current only during hlov's calls, since the
// caller's thread may have a context of its own.
class Context {
 public:
  explicit Context(const Driver& driver) : driver_(driver) {}

  absl::Status Retain() {
    int device = 0;
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.get_device(&device, /*ordinal=*/0)));
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.retain_context(&handle_, device)));
    retained_.Add(driver_.release_context, device);
    return absl::OkStatus();
  }

  absl::Status WhileCurrent(absl::FunctionRef<absl::Status()> work) const {
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.push_context(handle_)));
    absl::Status status = work();
    Handle popped = nullptr;
    status.Update(driver_.Check(driver_.pop_context(&popped)));
    return status;
  }

  void Release(Resources& resources) const {
    const auto release = [&] {
      resources.Release();
      return absl::OkStatus();
    };
    WhileCurrent(release).IgnoreError();
  }

 private:
  const Driver& driver_;
  Handle handle_ = nullptr;
  Resources retained_;
};

}  // namespace hlov::gpu
