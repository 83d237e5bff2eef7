#include <gtest/gtest.h>

#include "hlov/core/runtime/cuda/library_tables.h"

#if __has_include(<cuda.h>) && __has_include(<cublas_v2.h>) && __has_include(<cudnn.h>) && __has_include(<cufftXt.h>) && __has_include(<cusolverDn.h>)
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <cufftXt.h>
#include <cusolverDn.h>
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

TEST(CudaTest, EveryCallIsDeclaredAsInNvidiasHeaders){
    HLOV_DRIVER_CALLS(HLOV_ROW) HLOV_CUDNN_CALLS(HLOV_ROW) HLOV_CUBLAS_LT_CALLS(HLOV_ROW)
        HLOV_CUFFT_CALLS(HLOV_ROW) HLOV_CUSOLVER_CALLS(HLOV_ROW) HLOV_CUBLAS_CALLS(HLOV_ROW)}
#undef HLOV_ROW

TEST(CudaTest, EveryConstantHasItsValueInNvidiasHeaders) {
#define HLOV_ROW(constant, name, value) EXPECT_EQ(constant, name) << #name;
  HLOV_DRIVER_CONSTANTS(HLOV_ROW)
  HLOV_LIBRARY_CONSTANTS(HLOV_ROW)
#undef HLOV_ROW
}

template <typename Theirs>
void ExpectLayoutOfRankedAlgorithm() {
  EXPECT_EQ(sizeof(RankedAlgorithm), sizeof(Theirs));
  EXPECT_EQ(offsetof(RankedAlgorithm, algorithm), offsetof(Theirs, algo));
  EXPECT_EQ(offsetof(RankedAlgorithm, status), offsetof(Theirs, status));
}

TEST(CudaTest, EveryStructIsLaidOutAsInNvidiasHeaders) {
  ExpectLayoutOfRankedAlgorithm<cudnnConvolutionFwdAlgoPerf_t>();
  ExpectLayoutOfRankedAlgorithm<cudnnConvolutionBwdDataAlgoPerf_t>();
  ExpectLayoutOfRankedAlgorithm<cudnnConvolutionBwdFilterAlgoPerf_t>();
  using Theirs = cublasLtMatmulHeuristicResult_t;
  EXPECT_EQ(sizeof(MatmulAlgorithm), sizeof(Theirs));
  EXPECT_EQ(offsetof(MatmulAlgorithm, algorithm), offsetof(Theirs, algo));
  EXPECT_EQ(offsetof(MatmulAlgorithm, workspace_bytes), offsetof(Theirs, workspaceSize));
  EXPECT_EQ(offsetof(MatmulAlgorithm, status), offsetof(Theirs, state));
}

#else

TEST(CudaTest, EveryCallIsDeclaredAsInNvidiasHeaders) {
  const char* missing = "the headers of CUDA and its libraries are not installed";
  ASSERT_EQ(std::getenv("HLOV_REQUIRE_TOOLS"), nullptr) << missing;
  GTEST_SKIP() << missing;
}

#endif

}  // namespace
}  // namespace hlov::gpu
