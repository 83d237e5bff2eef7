// The calls into NVIDIA's driver, as a table that a Device fills in. hlov builds without NVIDIA's
// headers; cuda_test.cc compares all of this with them where they are installed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hlov/core/base/status.h"

namespace hlov::gpu {

using Handle = void*;
using DeviceAddress = uint64_t;

// Row: field, symbol, parameters. Each gives an int that is kSuccess or an error code.
#define HLOV_DRIVER_CALLS(ROW)                                                                    \
  ROW(init, cuInit, unsigned)                                                                     \
  ROW(version, cuDriverGetVersion, int*)                                                          \
  ROW(error_string, cuGetErrorString, int, const char**)                                          \
  ROW(get_device, cuDeviceGet, int*, int)                                                         \
  ROW(device_attribute, cuDeviceGetAttribute, int*, int, int)                                     \
  ROW(retain_context, cuDevicePrimaryCtxRetain, Handle*, int)                                     \
  ROW(release_context, cuDevicePrimaryCtxRelease_v2, int)                                         \
  ROW(push_context, cuCtxPushCurrent_v2, Handle)                                                  \
  ROW(pop_context, cuCtxPopCurrent_v2, Handle*)                                                   \
  ROW(load_module, cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**)              \
  ROW(unload_module, cuModuleUnload, Handle)                                                      \
  ROW(get_function, cuModuleGetFunction, Handle*, Handle, const char*)                            \
  ROW(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Handle, int, size_t)          \
  ROW(allocate, cuMemAlloc_v2, DeviceAddress*, size_t)                                            \
  ROW(free, cuMemFree_v2, DeviceAddress)                                                          \
  ROW(upload, cuMemcpyHtoDAsync_v2, DeviceAddress, const void*, size_t, Handle)                   \
  ROW(download, cuMemcpyDtoHAsync_v2, void*, DeviceAddress, size_t, Handle)                       \
  ROW(copy, cuMemcpyDtoDAsync_v2, DeviceAddress, DeviceAddress, size_t, Handle)                   \
  ROW(fill, cuMemsetD8Async, DeviceAddress, unsigned char, size_t, Handle)                        \
  ROW(create_stream, cuStreamCreate, Handle*, unsigned)                                           \
  ROW(destroy_stream, cuStreamDestroy_v2, Handle)                                                 \
  ROW(synchronize, cuStreamSynchronize, Handle)                                                   \
  ROW(launch, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, Handle, void**, void**)                                                           \
  ROW(launch_cooperative, cuLaunchCooperativeKernel, Handle, unsigned, unsigned, unsigned,        \
      unsigned, unsigned, unsigned, unsigned, Handle, void**)                                     \
  ROW(begin_capture, cuStreamBeginCapture_v2, Handle, int)                                        \
  ROW(end_capture, cuStreamEndCapture, Handle, Handle*)                                           \
  ROW(instantiate, cuGraphInstantiateWithFlags, Handle*, Handle, uint64_t)                        \
  ROW(destroy_graph, cuGraphDestroy, Handle)                                                      \
  ROW(replay, cuGraphLaunch, Handle, Handle)                                                      \
  ROW(destroy_instance, cuGraphExecDestroy, Handle)

// Row: constant, NVIDIA's name, value.
#define HLOV_DRIVER_CONSTANTS(ROW)                                        \
  ROW(kSuccess, CUDA_SUCCESS, 0)                                          \
  ROW(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                          \
  ROW(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                      \
  ROW(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                 \
  ROW(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  ROW(kErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                              \
  ROW(kErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

#define HLOV_ROW(constant, name, value) inline constexpr int constant = value;
HLOV_DRIVER_CONSTANTS(HLOV_ROW)
#undef HLOV_ROW

// A return code, which cannot be dropped by accident.
struct [[nodiscard]] CallResult {
  bool ok() const { return code == kSuccess; }

  const char* symbol;
  int code;
};

template <typename... Parameters>
struct Call {
  CallResult operator()(Parameters... arguments) const {
    return {.symbol = symbol, .code = function(arguments...)};
  }

  const char* symbol;
  int (*function)(Parameters...) = nullptr;
};

#define HLOV_ROW(field, symbol, ...) Call<__VA_ARGS__> field{#symbol};
struct Driver {
  // Names the call and the error.
  absl::Status Check(CallResult result) const;
  // The newest CUDA that it runs, as 12060 for 12.6. Zero if it does not say.
  int CudaVersion() const;

  HLOV_DRIVER_CALLS(HLOV_ROW)
};
#undef HLOV_ROW

}  // namespace hlov::gpu
