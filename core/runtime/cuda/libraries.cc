#include "hlov/core/runtime/cuda/libraries.h"

namespace hlov::gpu {
namespace {

// What NVIDIA recommends for its largest GPUs.
constexpr size_t kCublasWorkspace = size_t{32} << 20;
// Each convolution of each session keeps a workspace of its own.
constexpr size_t kMaxCudnnWorkspace = size_t{64} << 20;

void* AsPointer(DeviceAddress address) { return reinterpret_cast<void*>(address); }

// The back end sends only arrays of fewer than 2^31 elements here.
int Int(int64_t size) { return static_cast<int>(size); }

int DataType(ElementType type) {
  if (type == ElementType::kBF16) return kRealBF16;
  if (type == ElementType::kF16) return kRealF16;
  if (type == ElementType::kF64) return kRealF64;
  return kRealF32;
}

// The libraries take the factors alpha and beta by address, in the type in which they sum.
template <typename Sum>
constexpr Sum kZero = 0;
template <typename Sum>
constexpr Sum kOne = 1;

// cuBLAS is column-major, and a row-major matrix is its own transpose in that order. So it is asked
// for the transposed result, which is the product of the transposed operands the other way round.
template <typename Sum>
CallResult Gemm(const Cublas& cublas, Handle handle, const GemmSpec& spec, void* lhs, void* rhs,
                void* result) {
  const int type = DataType(spec.type);
  const int sum_type = std::is_same_v<Sum, double> ? kSumInF64 : kSumInF32;
  const int lhs_op = spec.lhs_column_major ? kTransposed : kNotTransposed;
  const int rhs_op = spec.rhs_column_major ? kTransposed : kNotTransposed;
  const int lhs_leading = Int(spec.lhs_column_major ? spec.m : spec.k);
  const int rhs_leading = Int(spec.rhs_column_major ? spec.k : spec.n);
  const Sum* alpha = &kOne<Sum>;
  const Sum* beta = spec.accumulate ? &kOne<Sum> : &kZero<Sum>;
  return cublas.gemm(handle, rhs_op, lhs_op, Int(spec.n), Int(spec.m), Int(spec.k), alpha,  //
                     rhs, type, rhs_leading, spec.k * spec.n,                               //
                     lhs, type, lhs_leading, spec.m * spec.k,                               //
                     beta, result, type, Int(spec.n), spec.m * spec.n,                      //
                     Int(spec.batches), sum_type, kDefaultGemmAlgorithm);
}

struct ConvolutionDescriptors {
  Handle input = nullptr;
  Handle filter = nullptr;
  Handle convolution = nullptr;
  Handle output = nullptr;
};

absl::StatusOr<Handle> DescribeTensor(const Cudnn& cudnn, IntSpan sizes, Resources& resources) {
  Handle tensor = nullptr;
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create_tensor(&tensor)));
  resources.Add(cudnn.destroy_tensor, tensor);
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_tensor(tensor, kNhwc, kFloatData, Int(sizes[0]),
                                                     Int(sizes[1]), Int(sizes[2]), Int(sizes[3]))));
  return tensor;
}

absl::StatusOr<Handle> DescribeFilter(const Cudnn& cudnn, IntSpan sizes, Resources& resources) {
  Handle filter = nullptr;
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create_filter(&filter)));
  resources.Add(cudnn.destroy_filter, filter);
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_filter(filter, kFloatData, kNhwc, Int(sizes[0]),
                                                     Int(sizes[1]), Int(sizes[2]), Int(sizes[3]))));
  return filter;
}

absl::StatusOr<Handle> DescribeWindow(const Cudnn& cudnn, const Window& window,
                                      Resources& resources) {
  Handle convolution = nullptr;
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create_convolution(&convolution)));
  resources.Add(cudnn.destroy_convolution, convolution);
  const WindowDimension& rows = window[0];
  const WindowDimension& columns = window[1];
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_convolution(
      convolution, Int(rows.pad_low), Int(columns.pad_low), Int(rows.stride), Int(columns.stride),
      Int(rows.window_dilation), Int(columns.window_dilation), kCrossCorrelation, kFloatData)));
  // By default it would round the operands to TF32.
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_math(convolution, kNoTensorCores)));
  return convolution;
}

absl::StatusOr<ConvolutionDescriptors> Describe(const Cudnn& cudnn, ConvolutionSpec spec,
                                                Resources& resources) {
  // cuDNN has no convolution of one dimension, so that gets a second of size 1.
  if (spec.window.size() == 1) {
    spec.window.emplace_back();
    for (IntList* sizes : {&spec.input, &spec.kernel, &spec.output}) sizes->push_back(1);
  }
  ConvolutionDescriptors d;
  HLOV_ASSIGN_OR_RETURN(d.input, DescribeTensor(cudnn, spec.input, resources));
  HLOV_ASSIGN_OR_RETURN(d.output, DescribeTensor(cudnn, spec.output, resources));
  HLOV_ASSIGN_OR_RETURN(d.filter, DescribeFilter(cudnn, spec.kernel, resources));
  HLOV_ASSIGN_OR_RETURN(d.convolution, DescribeWindow(cudnn, spec.window, resources));
  return d;
}

struct ConvolutionAlgorithm {
  int number;
  size_t workspace_bytes;
};

// The one that cuDNN expects to be fastest, of those that are accurate and need little memory.
absl::StatusOr<std::optional<ConvolutionAlgorithm>> ChooseAlgorithm(
    const Cudnn& cudnn, Handle handle, const ConvolutionDescriptors& d) {
  RankedAlgorithm ranked[kAlgorithmCount] = {};
  int count = 0;
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.rank_algorithms(
      handle, d.input, d.filter, d.convolution, d.output, kAlgorithmCount, &count, ranked)));
  for (const RankedAlgorithm& candidate : absl::MakeSpan(ranked, count)) {
    if (candidate.status != kSuccess) continue;
    // The FFT and Winograd algorithms are less accurate, and spread a NaN to its neighbours.
    if (candidate.algorithm > kLastDirectAlgorithm) continue;
    size_t bytes = 0;
    const CallResult sized = cudnn.workspace_size(handle, d.input, d.filter, d.convolution,
                                                  d.output, candidate.algorithm, &bytes);
    if (sized.ok() && bytes <= kMaxCudnnWorkspace)
      return ConvolutionAlgorithm{.number = candidate.algorithm, .workspace_bytes = bytes};
  }
  return std::nullopt;
}

absl::Status Missing(absl::string_view library) {
  return absl::FailedPreconditionError(
      absl::StrCat("this module needs ", library,
                   ". Install it, and put its folder in LD_LIBRARY_PATH. Code "
                   "that is compiled with --strict-float needs no library, and is far slower."));
}

// Makes each library's handle when the first routine needs it.
class Libraries {
 public:
  Libraries(const Device& device, Handle stream, Resources& resources)
      : device_(device), stream_(stream), resources_(resources) {}

  absl::StatusOr<LibraryCall> Prepare(const RoutineSpec& spec) {
    if (const auto* gemm = std::get_if<GemmSpec>(&spec)) return PrepareGemm(*gemm);
    if (const auto* convolution = std::get_if<ConvolutionSpec>(&spec))
      return PrepareConvolution(*convolution);
    return LibraryCall();
  }

 private:
  absl::StatusOr<void*> AllocateWorkspace(size_t bytes) {
    if (bytes == 0) return nullptr;
    const Driver& driver = device_.driver();
    DeviceAddress address = 0;
    HLOV_RETURN_IF_ERROR(driver.Check(driver.allocate(&address, bytes)));
    resources_.Add(driver.free, address);
    return AsPointer(address);
  }

  absl::Status OpenCublas(const Cublas& cublas) {
    HLOV_ASSIGN_OR_RETURN(void* workspace, AllocateWorkspace(kCublasWorkspace));
    HLOV_RETURN_IF_ERROR(CheckLibrary(cublas.create(&cublas_handle_)));
    resources_.Add(cublas.destroy, cublas_handle_);
    // In this order, since setting the stream resets the workspace.
    HLOV_RETURN_IF_ERROR(CheckLibrary(cublas.set_stream(cublas_handle_, stream_)));
    HLOV_RETURN_IF_ERROR(
        CheckLibrary(cublas.set_workspace(cublas_handle_, workspace, kCublasWorkspace)));
    return CheckLibrary(cublas.set_math(cublas_handle_, kNoNarrowSums));
  }

  absl::Status OpenCudnn(const Cudnn& cudnn) {
    HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.create(&cudnn_handle_)));
    resources_.Add(cudnn.destroy, cudnn_handle_);
    return CheckLibrary(cudnn.set_stream(cudnn_handle_, stream_));
  }

  absl::StatusOr<LibraryCall> PrepareGemm(const GemmSpec& spec) {
    const Cublas* cublas = device_.cublas();
    if (!cublas) return Missing("cuBLAS 12 (libcublas.so.12), or 13 with a driver for CUDA 13");
    if (!cublas_handle_) HLOV_RETURN_IF_ERROR(OpenCublas(*cublas));
    Handle handle = cublas_handle_;
    const auto gemm = spec.type == ElementType::kF64 ? Gemm<double> : Gemm<float>;
    return [=](DeviceAddress lhs, DeviceAddress rhs, DeviceAddress result) {
      return CheckLibrary(
          gemm(*cublas, handle, spec, AsPointer(lhs), AsPointer(rhs), AsPointer(result)));
    };
  }

  absl::StatusOr<LibraryCall> PrepareConvolution(const ConvolutionSpec& spec) {
    const Cudnn* cudnn = device_.cudnn();
    if (!cudnn) return Missing("cuDNN 9 (libcudnn.so.9)");
    if (!cudnn_handle_) HLOV_RETURN_IF_ERROR(OpenCudnn(*cudnn));
    Handle handle = cudnn_handle_;
    HLOV_ASSIGN_OR_RETURN(const ConvolutionDescriptors d, Describe(*cudnn, spec, resources_));
    HLOV_ASSIGN_OR_RETURN(const std::optional<ConvolutionAlgorithm> algorithm,
                          ChooseAlgorithm(*cudnn, handle, d));
    if (!algorithm) return LibraryCall();
    HLOV_ASSIGN_OR_RETURN(void* workspace, AllocateWorkspace(algorithm->workspace_bytes));
    return [=](DeviceAddress input, DeviceAddress filter, DeviceAddress output) {
      return CheckLibrary(cudnn->convolve(handle, &kOne<float>, d.input, AsPointer(input), d.filter,
                                          AsPointer(filter), d.convolution, algorithm->number,
                                          workspace, algorithm->workspace_bytes, &kZero<float>,
                                          d.output, AsPointer(output)));
    };
  }

  const Device& device_;
  Handle stream_;
  Resources& resources_;
  Handle cublas_handle_ = nullptr;
  Handle cudnn_handle_ = nullptr;
};

}  // namespace

absl::StatusOr<std::vector<LibraryCall>> PrepareLibraryCalls(absl::Span<const RoutineSpec> routines,
                                                             const Device& device, Handle stream,
                                                             Resources& resources) {
  Libraries libraries(device, stream, resources);
  std::vector<LibraryCall> calls;
  for (const RoutineSpec& routine : routines) {
    HLOV_ASSIGN_OR_RETURN(LibraryCall call, libraries.Prepare(routine));
    calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace hlov::gpu
