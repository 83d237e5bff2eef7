#include "hlov/core/runtime/cuda/libraries.h"

namespace hlov::gpu {
namespace {

// What NVIDIA recommends for its largest GPUs.
constexpr size_t kCublasWorkspace = size_t{32} << 20;
constexpr size_t kMaxCudnnWorkspace = size_t{64} << 20;

void* Pointer(DeviceAddress address) {
  return reinterpret_cast<void*>(address);
}  // NOLINT(performance-no-int-to-ptr)
// The back end sends only arrays of fewer than 2^31 elements here.
int Int(int64_t size) { return static_cast<int>(size); }

int DataType(ElementType type) {
  switch (type) {
    case ElementType::kBF16: return kRealBF16;
    case ElementType::kF16: return kRealF16;
    case ElementType::kF64: return kRealF64;
    default: return kRealF32;
  }
}

// cuBLAS is column-major, so it computes the transposed result from the operands in the other
// order.
Returned Gemm(const Cublas& cublas, Handle handle, const GemmSpec& spec, void* lhs, void* rhs,
              void* result) {
  static constexpr float kSingles[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  const bool wide = spec.type == ElementType::kF64;
  const auto factor = [&](bool one) -> const void* {
    if (wide) return &kDoubles[one ? 1 : 0];
    return &kSingles[one ? 1 : 0];
  };
  const int type = DataType(spec.type);
  return cublas.gemm(handle, spec.rhs_column_major ? kTransposed : kAsItIs,
                     spec.lhs_column_major ? kTransposed : kAsItIs, Int(spec.n), Int(spec.m),
                     Int(spec.k), factor(true), rhs, type,
                     Int(spec.rhs_column_major ? spec.k : spec.n), spec.k * spec.n, lhs, type,
                     Int(spec.lhs_column_major ? spec.m : spec.k), spec.m * spec.k,
                     factor(spec.accumulate), result, type, Int(spec.n), spec.m * spec.n,
                     Int(spec.batches), wide ? kSumInF64 : kSumInF32, kAnyGemm);
}

struct Descriptors {
  Handle input, filter, convolution, output;
};

absl::StatusOr<Descriptors> Describe(const Cudnn& cudnn, ConvolutionSpec spec,
                                     Resources& resources) {
  // cuDNN has no convolution of one dimension.
  if (spec.window.size() == 1) {
    spec.window.emplace_back();
    for (IntList* sizes : {&spec.input, &spec.kernel, &spec.output}) sizes->push_back(1);
  }
  Descriptors d{};
  for (const auto& [tensor, sizes] : {std::pair(&d.input, spec.input), {&d.output, spec.output}}) {
    HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create_tensor(tensor)));
    resources.Add(cudnn.destroy_tensor, *tensor);
    HLOV_RETURN_IF_ERROR(
        CheckLibrary(cudnn.set_tensor(*tensor, kFeaturesLast, kFloatData, Int(sizes[0]),
                                      Int(sizes[1]), Int(sizes[2]), Int(sizes[3]))));
  }
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create_filter(&d.filter)));
  resources.Add(cudnn.destroy_filter, d.filter);
  const IntList& kernel = spec.kernel;
  HLOV_RETURN_IF_ERROR(
      CheckLibrary(cudnn.set_filter(d.filter, kFloatData, kFeaturesLast, Int(kernel[0]),
                                    Int(kernel[1]), Int(kernel[2]), Int(kernel[3]))));
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create_convolution(&d.convolution)));
  resources.Add(cudnn.destroy_convolution, d.convolution);
  const WindowDimension& rows = spec.window[0];
  const WindowDimension& columns = spec.window[1];
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_convolution(
      d.convolution, Int(rows.pad_low), Int(columns.pad_low), Int(rows.stride), Int(columns.stride),
      Int(rows.window_dilation), Int(columns.window_dilation), kCrossCorrelation, kFloatData)));
  // By default it would round the operands to TF32.
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_math(d.convolution, kNoTensorCores)));
  return d;
}

}  // namespace

absl::StatusOr<void*> Libraries::Allocate(size_t bytes) {
  DeviceAddress address = 0;
  if (bytes == 0) return nullptr;
  HLOV_RETURN_IF_ERROR(cuda_.driver->Check(cuda_.driver->allocate(&address, bytes)));
  resources_.Add(cuda_.driver->free, address);
  return Pointer(address);
}

absl::StatusOr<LibraryCall> Libraries::Prepare(const GemmSpec& spec) {
  const Cublas* cublas = cuda_.cublas();
  if (!cublas) return LibraryCall();
  if (!cublas_) {
    HLOV_ASSIGN_OR_RETURN(void* workspace, Allocate(kCublasWorkspace));
    HLOV_RETURN_IF_ERROR(CheckLibrary(cublas->create(&cublas_)));
    resources_.Add(cublas->destroy, cublas_);
    // In this order, since setting the stream resets the workspace.
    HLOV_RETURN_IF_ERROR(CheckLibrary(cublas->set_stream(cublas_, stream_)));
    HLOV_RETURN_IF_ERROR(CheckLibrary(cublas->set_workspace(cublas_, workspace, kCublasWorkspace)));
    HLOV_RETURN_IF_ERROR(CheckLibrary(cublas->set_math(cublas_, kNoNarrowSums)));
  }
  return [cublas, handle = cublas_, spec](DeviceAddress lhs, DeviceAddress rhs,
                                          DeviceAddress result) {
    return CheckLibrary(Gemm(*cublas, handle, spec, Pointer(lhs), Pointer(rhs), Pointer(result)));
  };
}

absl::StatusOr<LibraryCall> Libraries::Prepare(const ConvolutionSpec& spec) {
  const Cudnn* cudnn = cuda_.cudnn();
  if (!cudnn) return LibraryCall();
  if (!cudnn_) {
    HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn->create(&cudnn_)));
    resources_.Add(cudnn->destroy, cudnn_);
    HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn->set_stream(cudnn_, stream_)));
  }
  HLOV_ASSIGN_OR_RETURN(const Descriptors d, Describe(*cudnn, spec, resources_));
  RankedAlgorithm ranked[kAlgorithmCount] = {};
  int count = 0;
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn->rank_algorithms(
      cudnn_, d.input, d.filter, d.convolution, d.output, kAlgorithmCount, &count, ranked)));
  for (const RankedAlgorithm& each : absl::MakeSpan(ranked, count)) {
    size_t bytes = 0;
    // The FFT and Winograd algorithms are less accurate, and spread a NaN to its neighbours.
    if (each.status != 0 || each.algorithm > kLastDirectAlgorithm ||
        cudnn->workspace_size(cudnn_, d.input, d.filter, d.convolution, d.output, each.algorithm,
                              &bytes)
                .code != 0 ||
        bytes > kMaxCudnnWorkspace)
      continue;
    HLOV_ASSIGN_OR_RETURN(void* workspace, Allocate(bytes));
    return [=, handle = cudnn_](DeviceAddress input, DeviceAddress filter, DeviceAddress output) {
      static constexpr float kZero = 0;
      static constexpr float kOne = 1;
      return CheckLibrary(cudnn->convolve(handle, &kOne, d.input, Pointer(input), d.filter,
                                          Pointer(filter), d.convolution, each.algorithm, workspace,
                                          bytes, &kZero, d.output, Pointer(output)));
    };
  }
  return LibraryCall();
}

}  // namespace hlov::gpu
