#pragma once

#include "hlov/core/runtime/cuda/cuda.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov::gpu {

// A CUDA stream and the memory that it works on. It owns neither. A context must be current.
struct Stream {
  DeviceAddress AddressOf(Region region) const {
    return (region.is_in_arena() ? arena : given[region.base]) + region.offset;
  }

  // These only enqueue.
  absl::Status Copy(Region from, Region to) const {
    return driver->Check(driver->copy(AddressOf(to), AddressOf(from), from.size, handle));
  }
  absl::Status Zero(Region region) const {
    return driver->Check(driver->fill(AddressOf(region), /*value=*/0, region.size, handle));
  }

  // These return once the device has done all that was enqueued.
  absl::Status Wait() const { return driver->Check(driver->synchronize(handle)); }
  absl::Status Upload(Region region, const void* data) const {
    HLOV_RETURN_IF_ERROR(
        driver->Check(driver->upload(AddressOf(region), data, region.size, handle)));
    return Wait();
  }
  absl::Status Download(Region region, void* data) const {
    HLOV_RETURN_IF_ERROR(
        driver->Check(driver->download(data, AddressOf(region), region.size, handle)));
    return Wait();
  }

  const Driver* driver = nullptr;
  Handle handle = nullptr;
  DeviceAddress arena = 0;
  // By allocation. Zero for those in the arena.
  std::vector<DeviceAddress> given;
};

}  // namespace hlov::gpu
