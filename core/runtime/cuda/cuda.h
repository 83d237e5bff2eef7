// The calls into NVIDIA's libraries, as tables that a Device fills in. hlov builds
// without their headers; cuda_test.cc compares all of this with those where they are installed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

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
  ROW(retain_context, cuDevicePrimaryCtxRetain, Handle*, int)                                     \
  ROW(release_context, cuDevicePrimaryCtxRelease_v2, int)                                         \
  ROW(push_context, cuCtxPushCurrent_v2, Handle)                                                  \
  ROW(pop_context, cuCtxPopCurrent_v2, Handle*)                                                   \
  ROW(load_module, cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**)              \
  ROW(unload_module, cuModuleUnload, Handle)                                                      \
  ROW(get_function, cuModuleGetFunction, Handle*, Handle, const char*)                            \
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
  ROW(begin_capture, cuStreamBeginCapture_v2, Handle, int)                                        \
  ROW(end_capture, cuStreamEndCapture, Handle, Handle*)                                           \
  ROW(instantiate, cuGraphInstantiateWithFlags, Handle*, Handle, uint64_t)                        \
  ROW(destroy_graph, cuGraphDestroy, Handle)                                                      \
  ROW(replay, cuGraphLaunch, Handle, Handle)                                                      \
  ROW(destroy_instance, cuGraphExecDestroy, Handle)

#define HLOV_CUBLAS_CALLS(ROW)                                                                     \
  ROW(create, cublasCreate_v2, Handle*)                                                            \
  ROW(destroy, cublasDestroy_v2, Handle)                                                           \
  ROW(set_stream, cublasSetStream_v2, Handle, Handle)                                              \
  ROW(set_workspace, cublasSetWorkspace_v2, Handle, void*, size_t)                                 \
  ROW(set_math, cublasSetMathMode, Handle, int)                                                    \
  ROW(gemm, cublasGemmStridedBatchedEx, Handle, int, int, int, int, int, const void*, const void*, \
      int, int, int64_t, const void*, int, int, int64_t, const void*, void*, int, int, int64_t,    \
      int, int, int)

// cudnnConvolutionFwdAlgoPerf_t.
struct RankedAlgorithm {
  int algorithm;
  int status;
  float time;
  size_t memory;
  int determinism;
  int math;
  int reserved[3];
};

#define HLOV_CUDNN_CALLS(ROW)                                                                      \
  ROW(create, cudnnCreate, Handle*)                                                                \
  ROW(destroy, cudnnDestroy, Handle)                                                               \
  ROW(set_stream, cudnnSetStream, Handle, Handle)                                                  \
  ROW(create_tensor, cudnnCreateTensorDescriptor, Handle*)                                         \
  ROW(set_tensor, cudnnSetTensor4dDescriptor, Handle, int, int, int, int, int, int)                \
  ROW(destroy_tensor, cudnnDestroyTensorDescriptor, Handle)                                        \
  ROW(create_filter, cudnnCreateFilterDescriptor, Handle*)                                         \
  ROW(set_filter, cudnnSetFilter4dDescriptor, Handle, int, int, int, int, int, int)                \
  ROW(destroy_filter, cudnnDestroyFilterDescriptor, Handle)                                        \
  ROW(create_convolution, cudnnCreateConvolutionDescriptor, Handle*)                               \
  ROW(set_convolution, cudnnSetConvolution2dDescriptor, Handle, int, int, int, int, int, int, int, \
      int)                                                                                         \
  ROW(set_math, cudnnSetConvolutionMathType, Handle, int)                                          \
  ROW(destroy_convolution, cudnnDestroyConvolutionDescriptor, Handle)                              \
  ROW(rank_algorithms, cudnnGetConvolutionForwardAlgorithm_v7, Handle, Handle, Handle, Handle,     \
      Handle, int, int*, RankedAlgorithm*)                                                         \
  ROW(workspace_size, cudnnGetConvolutionForwardWorkspaceSize, Handle, Handle, Handle, Handle,     \
      Handle, int, size_t*)                                                                        \
  ROW(convolve, cudnnConvolutionForward, Handle, const void*, Handle, const void*, Handle,         \
      const void*, Handle, int, void*, size_t, const void*, Handle, void*)

// Row: constant, NVIDIA's name, value.
#define HLOV_CUDA_CONSTANTS(ROW)                                           \
  ROW(kSuccess, CUDA_SUCCESS, 0)                                           \
  ROW(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                           \
  ROW(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                       \
  ROW(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                  \
  ROW(kErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                               \
  ROW(kErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                \
  ROW(kRealF32, CUDA_R_32F, 0)                                             \
  ROW(kRealF64, CUDA_R_64F, 1)                                             \
  ROW(kRealF16, CUDA_R_16F, 2)                                             \
  ROW(kRealBF16, CUDA_R_16BF, 14)                                          \
  ROW(kNotTransposed, CUBLAS_OP_N, 0)                                      \
  ROW(kTransposed, CUBLAS_OP_T, 1)                                         \
  ROW(kSumInF32, CUBLAS_COMPUTE_32F, 68)                                   \
  ROW(kSumInF64, CUBLAS_COMPUTE_64F, 70)                                   \
  ROW(kDefaultGemmAlgorithm, CUBLAS_GEMM_DEFAULT, -1)                      \
  ROW(kNoNarrowSums, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16) \
  ROW(kNhwc, CUDNN_TENSOR_NHWC, 1)                                         \
  ROW(kFloatData, CUDNN_DATA_FLOAT, 0)                                     \
  ROW(kCrossCorrelation, CUDNN_CROSS_CORRELATION, 1)                       \
  ROW(kNoTensorCores, CUDNN_FMA_MATH, 3)                                   \
  ROW(kLastDirectAlgorithm, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, 3)          \
  ROW(kAlgorithmCount, CUDNN_CONVOLUTION_FWD_ALGO_COUNT, 8)

#define HLOV_ROW(constant, name, value) inline constexpr int constant = value;
HLOV_CUDA_CONSTANTS(HLOV_ROW)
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

  HLOV_DRIVER_CALLS(HLOV_ROW)
};
struct Cublas {
  HLOV_CUBLAS_CALLS(HLOV_ROW)
};
struct Cudnn {
  HLOV_CUDNN_CALLS(HLOV_ROW)
};
#undef HLOV_ROW

// For the calls of cuBLAS and cuDNN.
absl::Status CheckLibrary(CallResult result);

// The versions that this driver can run, the newest first.
std::vector<const char*> CublasFilesFor(const Driver& driver);

// NVIDIA's own, each loaded when it is first needed. The last two are null if they are not
// installed.
absl::StatusOr<const Driver*> InstalledDriver();
const Cublas* InstalledCublas();
const Cudnn* InstalledCudnn();

}  // namespace hlov::gpu
