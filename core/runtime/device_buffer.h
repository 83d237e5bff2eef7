#pragma once

#include <memory>

#include "hlov/core/base/status.h"
#include "hlov/core/runtime/backend.h"

namespace hlov {

// Memory of a back end's device, in which an array stays from one run to the next. Copies share it.
class DeviceBuffer {
 public:
  // Its bytes are undefined.
  static absl::StatusOr<DeviceBuffer> Allocate(Backend backend, int64_t bytes);

  Backend backend() const { return backend_; }
  int64_t bytes() const { return bytes_; }
  // On a GPU, the host cannot read through this.
  void* address() const { return memory_.get(); }
  bool is_shared() const { return memory_.use_count() > 1; }

  // These move all of its bytes, and return when that is done.
  absl::Status Upload(const void* data) const;
  absl::Status Download(void* data) const;
  absl::StatusOr<DeviceBuffer> Clone() const;

 private:
  Backend backend_ = Backend::kCpu;
  int64_t bytes_ = 0;
  // Null if it is empty.
  std::shared_ptr<void> memory_;
};

}  // namespace hlov
