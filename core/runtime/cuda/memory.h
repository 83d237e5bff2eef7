// A GPU's memory outside any program's arena.
#pragma once

#include <memory>

#include "hlov/core/base/status.h"
#include "hlov/core/runtime/backend.h"

namespace hlov::gpu {

// The pointer holds an address on the device.
absl::StatusOr<std::shared_ptr<void>> Allocate(Backend backend, int64_t bytes);

enum class Direction : uint8_t { kToDevice, kToHost, kWithinDevice };
// Returns when the bytes have arrived.
absl::Status Transfer(Backend backend, Direction direction, void* to, const void* from,
                      int64_t bytes);

}  // namespace hlov::gpu
