#include "hlov/core/runtime/device_buffer.h"

#include <cstdlib>
#include <cstring>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/runtime/cuda/memory.h"

namespace hlov {
namespace {

// The system may grant more than it has, and end the process when that is used.
absl::StatusOr<std::shared_ptr<void>> AllocateOnHost(int64_t bytes) {
  static const int64_t limit = HostMemoryBytes();
  void* memory = nullptr;
  if (bytes > limit || posix_memalign(&memory, kBufferAlignment, bytes) != 0)
    return OverLimit("cannot allocate ", bytes, " bytes");
  return std::shared_ptr<void>(memory, std::free);
}

absl::Status MoveBytes(Backend backend, gpu::Direction direction, void* to, const void* from,
                       int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  if (backend != Backend::kCpu) return gpu::Transfer(backend, direction, to, from, bytes);
  std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DeviceBuffer> DeviceBuffer::Allocate(Backend backend, int64_t bytes) {
  DeviceBuffer buffer;
  buffer.backend_ = backend;
  buffer.bytes_ = bytes;
  if (bytes == 0) return buffer;
  HLOV_ASSIGN_OR_RETURN(buffer.memory_, backend == Backend::kCpu ? AllocateOnHost(bytes)
                                                                 : gpu::Allocate(backend, bytes));
  return buffer;
}

absl::Status DeviceBuffer::Upload(const void* data) const {
  return MoveBytes(backend_, gpu::Direction::kToDevice, address(), data, bytes_);
}

absl::Status DeviceBuffer::Download(void* data) const {
  return MoveBytes(backend_, gpu::Direction::kToHost, data, address(), bytes_);
}

absl::StatusOr<DeviceBuffer> DeviceBuffer::Clone() const {
  HLOV_ASSIGN_OR_RETURN(DeviceBuffer clone, Allocate(backend_, bytes_));
  HLOV_RETURN_IF_ERROR(
      MoveBytes(backend_, gpu::Direction::kWithinDevice, clone.address(), address(), bytes_));
  return clone;
}

}  // namespace hlov
