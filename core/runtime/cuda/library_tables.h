// The calls into NVIDIA's libraries, as tables in the form of cuda.h.
#pragma once

#include <utility>

#include "hlov/core/ir/element_type.h"
#include "hlov/core/runtime/cuda/cuda.h"

namespace hlov::gpu {

// cublasLtMatmulHeuristicResult_t.
struct MatmulAlgorithm {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

#define HLOV_CUBLAS_LT_CALLS(ROW)                                                              \
  ROW(create, cublasLtCreate, Handle*)                                                         \
  ROW(destroy, cublasLtDestroy, Handle)                                                        \
  ROW(create_product, cublasLtMatmulDescCreate, Handle*, int, int)                             \
  ROW(set_product, cublasLtMatmulDescSetAttribute, Handle, int, const void*, size_t)           \
  ROW(destroy_product, cublasLtMatmulDescDestroy, Handle)                                      \
  ROW(create_layout, cublasLtMatrixLayoutCreate, Handle*, int, uint64_t, uint64_t, int64_t)    \
  ROW(set_layout, cublasLtMatrixLayoutSetAttribute, Handle, int, const void*, size_t)          \
  ROW(destroy_layout, cublasLtMatrixLayoutDestroy, Handle)                                     \
  ROW(create_preference, cublasLtMatmulPreferenceCreate, Handle*)                              \
  ROW(set_preference, cublasLtMatmulPreferenceSetAttribute, Handle, int, const void*, size_t)  \
  ROW(destroy_preference, cublasLtMatmulPreferenceDestroy, Handle)                             \
  ROW(rank_algorithms, cublasLtMatmulAlgoGetHeuristic, Handle, Handle, Handle, Handle, Handle, \
      Handle, Handle, int, MatmulAlgorithm*, int*)                                             \
  ROW(multiply, cublasLtMatmul, Handle, Handle, const void*, const void*, Handle, const void*, \
      Handle, const void*, const void*, Handle, void*, Handle, const void*, void*, size_t, Handle)

// A complex type is given as void.
// NOLINTNEXTLINE(bugprone-macro-parentheses): T is a type.
#define HLOV_TRSM(T) Handle, int, int, int, int, int, int, const T*, const T*, int, T*, int
#define HLOV_CUBLAS_CALLS(ROW)                                     \
  ROW(create, cublasCreate_v2, Handle*)                            \
  ROW(destroy, cublasDestroy_v2, Handle)                           \
  ROW(set_stream, cublasSetStream_v2, Handle, Handle)              \
  ROW(set_workspace, cublasSetWorkspace_v2, Handle, void*, size_t) \
  ROW(solve_f32, cublasStrsm_v2, HLOV_TRSM(float))                 \
  ROW(solve_f64, cublasDtrsm_v2, HLOV_TRSM(double))                \
  ROW(solve_c64, cublasCtrsm_v2, HLOV_TRSM(void))                  \
  ROW(solve_c128, cublasZtrsm_v2, HLOV_TRSM(void))

// cudnnConvolutionFwdAlgoPerf_t, and its like for the gradients.
struct RankedAlgorithm {
  int algorithm;
  int status;
  float time;
  size_t memory;
  int determinism;
  int math;
  int reserved[3];
};

// The three kinds of convolution have the same parameters, in which the descriptors are those of
// the two operands, the window and the result.
#define HLOV_RANK Handle, Handle, Handle, Handle, Handle, int, int*, RankedAlgorithm*
#define HLOV_SIZE Handle, Handle, Handle, Handle, Handle, int, size_t*
#define HLOV_CONVOLVE                                                                        \
  Handle, const void*, Handle, const void*, Handle, const void*, Handle, int, void*, size_t, \
      const void*, Handle, void*
#define HLOV_CUDNN_CALLS(ROW)                                                           \
  ROW(create, cudnnCreate, Handle*)                                                     \
  ROW(destroy, cudnnDestroy, Handle)                                                    \
  ROW(set_stream, cudnnSetStream, Handle, Handle)                                       \
  ROW(create_tensor, cudnnCreateTensorDescriptor, Handle*)                              \
  ROW(set_tensor, cudnnSetTensorNdDescriptorEx, Handle, int, int, int, const int*)      \
  ROW(destroy_tensor, cudnnDestroyTensorDescriptor, Handle)                             \
  ROW(create_filter, cudnnCreateFilterDescriptor, Handle*)                              \
  ROW(set_filter, cudnnSetFilterNdDescriptor, Handle, int, int, int, const int*)        \
  ROW(destroy_filter, cudnnDestroyFilterDescriptor, Handle)                             \
  ROW(create_window, cudnnCreateConvolutionDescriptor, Handle*)                         \
  ROW(set_window, cudnnSetConvolutionNdDescriptor, Handle, int, const int*, const int*, \
      const int*, int, int)                                                             \
  ROW(set_groups, cudnnSetConvolutionGroupCount, Handle, int)                           \
  ROW(set_math, cudnnSetConvolutionMathType, Handle, int)                               \
  ROW(destroy_window, cudnnDestroyConvolutionDescriptor, Handle)                        \
  ROW(rank_forward, cudnnGetConvolutionForwardAlgorithm_v7, HLOV_RANK)                  \
  ROW(size_forward, cudnnGetConvolutionForwardWorkspaceSize, HLOV_SIZE)                 \
  ROW(forward, cudnnConvolutionForward, HLOV_CONVOLVE)                                  \
  ROW(rank_input_gradient, cudnnGetConvolutionBackwardDataAlgorithm_v7, HLOV_RANK)      \
  ROW(size_input_gradient, cudnnGetConvolutionBackwardDataWorkspaceSize, HLOV_SIZE)     \
  ROW(input_gradient, cudnnConvolutionBackwardData, HLOV_CONVOLVE)                      \
  ROW(rank_filter_gradient, cudnnGetConvolutionBackwardFilterAlgorithm_v7, HLOV_RANK)   \
  ROW(size_filter_gradient, cudnnGetConvolutionBackwardFilterWorkspaceSize, HLOV_SIZE)  \
  ROW(filter_gradient, cudnnConvolutionBackwardFilter, HLOV_CONVOLVE)

// cuFFT's `long long`, which is not the type of int64_t.
using FftSize = decltype(0LL);

// A plan is an int.
#define HLOV_CUFFT_CALLS(ROW)                                                              \
  ROW(create, cufftCreate, int*)                                                           \
  ROW(destroy, cufftDestroy, int)                                                          \
  ROW(set_own_allocation, cufftSetAutoAllocation, int, int)                                \
  ROW(make_plan, cufftXtMakePlanMany, int, int, FftSize*, FftSize*, FftSize, FftSize, int, \
      FftSize*, FftSize, FftSize, int, FftSize, size_t*, int)                              \
  ROW(set_stream, cufftSetStream, int, Handle)                                             \
  ROW(set_workspace, cufftSetWorkArea, int, void*)                                         \
  ROW(transform, cufftXtExec, int, void*, void*, int)

#define HLOV_CUSOLVER_CALLS(ROW)                                                                  \
  ROW(create, cusolverDnCreate, Handle*)                                                          \
  ROW(destroy, cusolverDnDestroy, Handle)                                                         \
  ROW(set_stream, cusolverDnSetStream, Handle, Handle)                                            \
  ROW(create_options, cusolverDnCreateParams, Handle*)                                            \
  ROW(destroy_options, cusolverDnDestroyParams, Handle)                                           \
  ROW(size_cholesky, cusolverDnXpotrf_bufferSize, Handle, Handle, int, int64_t, int, const void*, \
      int64_t, int, size_t*, size_t*)                                                             \
  ROW(cholesky, cusolverDnXpotrf, Handle, Handle, int, int64_t, int, void*, int64_t, int, void*,  \
      size_t, void*, size_t, int*)

// Row: constant, NVIDIA's name, value.
#define HLOV_LIBRARY_CONSTANTS(ROW)                                               \
  ROW(kRealF32, CUDA_R_32F, 0)                                                    \
  ROW(kRealF64, CUDA_R_64F, 1)                                                    \
  ROW(kRealF16, CUDA_R_16F, 2)                                                    \
  ROW(kRealS8, CUDA_R_8I, 3)                                                      \
  ROW(kComplexF32, CUDA_C_32F, 4)                                                 \
  ROW(kComplexF64, CUDA_C_64F, 5)                                                 \
  ROW(kRealS32, CUDA_R_32I, 10)                                                   \
  ROW(kRealBF16, CUDA_R_16BF, 14)                                                 \
  ROW(kRealE4M3, CUDA_R_8F_E4M3, 28)                                              \
  ROW(kRealE5M2, CUDA_R_8F_E5M2, 29)                                              \
  ROW(kCublasUnsupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                        \
  ROW(kNotTransposed, CUBLAS_OP_N, 0)                                             \
  ROW(kTransposed, CUBLAS_OP_T, 1)                                                \
  ROW(kAdjoint, CUBLAS_OP_C, 2)                                                   \
  ROW(kLeftSide, CUBLAS_SIDE_LEFT, 0)                                             \
  ROW(kRightSide, CUBLAS_SIDE_RIGHT, 1)                                           \
  ROW(kLowerTriangle, CUBLAS_FILL_MODE_LOWER, 0)                                  \
  ROW(kUpperTriangle, CUBLAS_FILL_MODE_UPPER, 1)                                  \
  ROW(kStoredDiagonal, CUBLAS_DIAG_NON_UNIT, 0)                                   \
  ROW(kUnitDiagonal, CUBLAS_DIAG_UNIT, 1)                                         \
  ROW(kSumInF32, CUBLAS_COMPUTE_32F, 68)                                          \
  ROW(kSumInF64, CUBLAS_COMPUTE_64F, 70)                                          \
  ROW(kSumInS32, CUBLAS_COMPUTE_32I, 72)                                          \
  ROW(kSumTf32InF32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                            \
  ROW(kTransformOfA, CUBLASLT_MATMUL_DESC_TRANSA, 3)                              \
  ROW(kTransformOfB, CUBLASLT_MATMUL_DESC_TRANSB, 4)                              \
  ROW(kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                \
  ROW(kBiasAddress, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                         \
  ROW(kBiasEpilogue, CUBLASLT_EPILOGUE_BIAS, 4)                                   \
  ROW(kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                         \
  ROW(kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)               \
  ROW(kMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                \
  ROW(kReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)           \
  ROW(kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)               \
  ROW(kAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)               \
  ROW(kAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)               \
  ROW(kAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)               \
  ROW(kReduceInSumType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)                \
  ROW(kFirstCudnnUnsupported, CUDNN_STATUS_NOT_SUPPORTED, 3000)                   \
  ROW(kFeaturesMinor, CUDNN_TENSOR_NHWC, 1)                                       \
  ROW(kCudnnF32, CUDNN_DATA_FLOAT, 0)                                             \
  ROW(kCudnnF64, CUDNN_DATA_DOUBLE, 1)                                            \
  ROW(kCudnnF16, CUDNN_DATA_HALF, 2)                                              \
  ROW(kCudnnBF16, CUDNN_DATA_BFLOAT16, 9)                                         \
  ROW(kCrossCorrelation, CUDNN_CROSS_CORRELATION, 1)                              \
  ROW(kTensorCores, CUDNN_TENSOR_OP_MATH, 1)                                      \
  ROW(kNoTensorCores, CUDNN_FMA_MATH, 3)                                          \
  ROW(kForwardByImplicitGemm, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0)        \
  ROW(kForwardByIndexedGemm, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1) \
  ROW(kForwardByGemm, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, 2)                         \
  ROW(kInputGradientByAtomics, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, 0)              \
  ROW(kInputGradientByGemm, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1)                 \
  ROW(kFilterGradientByAtomics, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, 0)           \
  ROW(kFilterGradientByGemm, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1)              \
  ROW(kFilterGradientByIndexedAtomics, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, 3)    \
  ROW(kForwardAlgorithms, CUDNN_CONVOLUTION_FWD_ALGO_COUNT, 8)                    \
  ROW(kInputGradientAlgorithms, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, 6)         \
  ROW(kFilterGradientAlgorithms, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, 7)      \
  ROW(kForwardTransform, CUFFT_FORWARD, -1)                                       \
  ROW(kInverseTransform, CUFFT_INVERSE, 1)

#define HLOV_ROW(constant, name, value) inline constexpr int constant = value;
HLOV_LIBRARY_CONSTANTS(HLOV_ROW)
#undef HLOV_ROW

// With the number of each as a cudaDataType.
inline constexpr std::pair<ElementType, int> kCudaTypes[] = {
    {ElementType::kF32, kRealF32},       {ElementType::kF64, kRealF64},
    {ElementType::kF16, kRealF16},       {ElementType::kBF16, kRealBF16},
    {ElementType::kF8E4M3FN, kRealE4M3}, {ElementType::kF8E5M2, kRealE5M2},
    {ElementType::kS8, kRealS8},         {ElementType::kS32, kRealS32},
    {ElementType::kC64, kComplexF32},    {ElementType::kC128, kComplexF64}};

struct LibraryTable {
  // Where its code comes from.
  const char* file = "gpu-sim";
};

#define HLOV_ROW(field, symbol, ...) Call<__VA_ARGS__> field{#symbol};
struct CublasLt : LibraryTable {
  HLOV_CUBLAS_LT_CALLS(HLOV_ROW)
};
struct Cublas : LibraryTable {
  HLOV_CUBLAS_CALLS(HLOV_ROW)
};
struct Cudnn : LibraryTable {
  HLOV_CUDNN_CALLS(HLOV_ROW)
};
struct Cufft : LibraryTable {
  HLOV_CUFFT_CALLS(HLOV_ROW)
};
struct Cusolver : LibraryTable {
  HLOV_CUSOLVER_CALLS(HLOV_ROW)
};
#undef HLOV_ROW

// Each loads its library when it is first called. The error says what to install.
struct Libraries {
  absl::StatusOr<const CublasLt*> (*cublas_lt)();
  absl::StatusOr<const Cublas*> (*cublas)();
  absl::StatusOr<const Cudnn*> (*cudnn)();
  absl::StatusOr<const Cufft*> (*cufft)();
  absl::StatusOr<const Cusolver*> (*cusolver)();
};

}  // namespace hlov::gpu
