#include "hlov/core/runtime/cuda/cuda.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<cublas_v2.h>) && __has_include(<cudnn.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#define HLOV_HAS_CUDA_HEADERS
#endif

namespace hlov::gpu {
namespace {

#ifdef HLOV_HAS_CUDA_HEADERS

// What decides how a value is passed, and for a pointer to one, how much is written through it.
template <typename T>
std::string Kind() {
  using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (!std::is_pointer_v<T>)
    return absl::StrCat(std::is_floating_point_v<T> ? "float" : "int", 8 * sizeof(T));
  else if constexpr (std::is_scalar_v<Target>)
    return Kind<Target>() + "*";
  else
    return "pointer";
}

template <typename Result, typename... Parameters>
std::vector<std::string> Signature(Result (*)(Parameters...)) {
  return {Kind<Result>(), Kind<Parameters>()...};
}

#define HLOV_TEXT(expanded) #expanded

// The header's macros turn an old name into that of the current version, which must be the one in
// the table.
#define HLOV_ROW(field, symbol, ...)                               \
  EXPECT_STREQ(HLOV_TEXT(symbol), #symbol);                        \
  EXPECT_EQ(Signature(static_cast<decltype(&(symbol))>(nullptr)),  \
            Signature(static_cast<int (*)(__VA_ARGS__)>(nullptr))) \
      << #symbol;

TEST(CudaTest, EveryCallIsDeclaredAsInNvidiasHeaders) {
  HLOV_DRIVER_CALLS(HLOV_ROW)
  HLOV_CUDNN_CALLS(HLOV_ROW)
  // For C++, the header adds an overload that takes an older enum.
  using Gemm =
      cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                     const void*, const void*, cudaDataType, int, long long,  // NOLINT
                     const void*, cudaDataType, int, long long, const void*, void*, cudaDataType,
                     int, long long, int, cublasComputeType_t, cublasGemmAlgo_t);  // NOLINT
  static_assert(std::is_same_v<decltype(static_cast<Gemm*>(&cublasGemmStridedBatchedEx)), Gemm*>);
  extern Gemm cublasGemmStridedBatchedEx;  // NOLINT
  HLOV_CUBLAS_CALLS(HLOV_ROW)
}
#undef HLOV_ROW

TEST(CudaTest, EveryConstantHasItsValueInNvidiasHeaders) {
#define HLOV_ROW(constant, name, value) EXPECT_EQ(constant, name) << #name;
  HLOV_CUDA_CONSTANTS(HLOV_ROW)
#undef HLOV_ROW
  EXPECT_EQ(sizeof(RankedAlgorithm), sizeof(cudnnConvolutionFwdAlgoPerf_t));
  EXPECT_EQ(offsetof(RankedAlgorithm, algorithm), offsetof(cudnnConvolutionFwdAlgoPerf_t, algo));
  EXPECT_EQ(offsetof(RankedAlgorithm, status), offsetof(cudnnConvolutionFwdAlgoPerf_t, status));
}

#else

TEST(CudaTest, EveryCallIsDeclaredAsInNvidiasHeaders) {
  const char* missing = "the headers of CUDA, cuBLAS and cuDNN are not installed";
  ASSERT_EQ(std::getenv("HLOV_REQUIRE_TOOLS"), nullptr) << missing;
  GTEST_SKIP() << missing;
}

#endif

}  // namespace
}  // namespace hlov::gpu
