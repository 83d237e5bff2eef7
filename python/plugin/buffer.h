#pragma once

#include <mutex>

#include "hlov/core/ir/shape.h"
#include "hlov/core/runtime/device_buffer.h"

namespace hlov::pjrt {

// PJRT's number for the type.
int CodeOf(ElementType type);

// One of JAX's arrays, in row-major order. Any thread may use it.
class Buffer {
 public:
  // Without memory, it starts out deleted.
  Buffer(Shape shape, std::optional<DeviceBuffer> memory)
      : shape_(std::move(shape)), memory_(std::move(memory)) {}

  const Shape& shape() const { return shape_; }
  // An error once it is deleted or donated.
  absl::StatusOr<DeviceBuffer> memory() const;
  void Delete();

  // For a view by NumPy. That keeps the memory alive, and a run from overwriting it.
  absl::Status AddReference();
  absl::Status DropReference();

 private:
  const Shape shape_;
  mutable std::mutex mutex_;
  std::optional<DeviceBuffer> memory_;
  std::vector<DeviceBuffer> references_;
};

}  // namespace hlov::pjrt
