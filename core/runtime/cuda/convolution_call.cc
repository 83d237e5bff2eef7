// The three kinds of convolution, through cuDNN.

#include "hlov/core/runtime/cuda/library_session.h"

namespace hlov::gpu {
namespace {

using Kind = CudnnSpec::Kind;

// An algorithm that wants more is passed over, so that a model's own arrays still fit.
constexpr size_t kMaxWorkspace = size_t{1} << 30;
// cuDNN numbers its errors by class, in thousands.
constexpr int kCodesInClass = 1000;

bool IsDeclined(CallResult result) {
  return result.code / kCodesInClass == kFirstCudnnUnsupported / kCodesInClass;
}

// The back end sends only arrays of fewer than 2^31 elements here.
std::vector<int> Ints(IntSpan sizes) { return {sizes.begin(), sizes.end()}; }

int DataType(ElementType type) {
  if (type == ElementType::kBF16) return kCudnnBF16;
  if (type == ElementType::kF16) return kCudnnF16;
  return type == ElementType::kF64 ? kCudnnF64 : kCudnnF32;
}

ElementType SumType(const CudnnSpec& spec) {
  return IsNarrowFloat(spec.type) ? ElementType::kF32 : spec.type;
}

absl::StatusOr<Handle> DescribeTensor(const Cudnn& cudnn, ElementType type, IntSpan sizes,
                                      LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(Handle tensor, session.New(cudnn.create_tensor, cudnn.destroy_tensor));
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_tensor(
      tensor, kFeaturesMinor, DataType(type), static_cast<int>(sizes.size()), Ints(sizes).data())));
  return tensor;
}

absl::StatusOr<Handle> DescribeFilter(const Cudnn& cudnn, const CudnnSpec& spec,
                                      LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(Handle filter, session.New(cudnn.create_filter, cudnn.destroy_filter));
  HLOV_RETURN_IF_ERROR(
      CheckLibrary(cudnn.set_filter(filter, DataType(spec.type), kFeaturesMinor,
                                    static_cast<int>(spec.w.size()), Ints(spec.w).data())));
  return filter;
}

absl::StatusOr<Handle> DescribeWindow(const Cudnn& cudnn, const CudnnSpec& spec,
                                      LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(Handle window, session.New(cudnn.create_window, cudnn.destroy_window));
  HLOV_RETURN_IF_ERROR(CheckLibrary(
      cudnn.set_window(window, static_cast<int>(spec.padding.size()), Ints(spec.padding).data(),
                       Ints(spec.strides).data(), Ints(spec.dilations).data(), kCrossCorrelation,
                       DataType(SumType(spec)))));
  HLOV_RETURN_IF_ERROR(CheckLibrary(cudnn.set_groups(window, static_cast<int>(spec.groups))));
  // Tensor cores round f32 operands to TF32.
  const bool keeps_f32 = spec.type == ElementType::kF32 && !spec.allows_tf32;
  HLOV_RETURN_IF_ERROR(
      CheckLibrary(cudnn.set_math(window, keeps_f32 ? kNoTensorCores : kTensorCores)));
  return window;
}

// One kind of convolution, with its arguments in cuDNN's order.
struct Problem {
  Call<HLOV_RANK> rank;
  Call<HLOV_SIZE> size;
  Call<HLOV_CONVOLVE> convolve;
  int algorithm_count;
  // Those left out use FFTs or Winograd's method. They are less accurate, and spread a NaN to its
  // neighbours.
  std::vector<int> direct_algorithms;
  // These add into the result, and so round each part of a sum to its type.
  std::vector<int> atomic_algorithms;
  Handle first, second, result;
  // The step has the operands the other way round.
  bool swaps_operands = false;
};

Problem ProblemOf(const Cudnn& cudnn, Kind kind, Handle x, Handle w, Handle y) {
  switch (kind) {
    case Kind::kForward:
      return {.rank = cudnn.rank_forward,
              .size = cudnn.size_forward,
              .convolve = cudnn.forward,
              .algorithm_count = kForwardAlgorithms,
              .direct_algorithms = {kForwardByImplicitGemm, kForwardByIndexedGemm, kForwardByGemm},
              .first = x,
              .second = w,
              .result = y};
    case Kind::kInputGradient:
      return {.rank = cudnn.rank_input_gradient,
              .size = cudnn.size_input_gradient,
              .convolve = cudnn.input_gradient,
              .algorithm_count = kInputGradientAlgorithms,
              .direct_algorithms = {kInputGradientByGemm},
              .atomic_algorithms = {kInputGradientByAtomics},
              .first = w,
              .second = y,
              .result = x,
              .swaps_operands = true};
    case Kind::kFilterGradient:
      return {.rank = cudnn.rank_filter_gradient,
              .size = cudnn.size_filter_gradient,
              .convolve = cudnn.filter_gradient,
              .algorithm_count = kFilterGradientAlgorithms,
              .direct_algorithms = {kFilterGradientByGemm},
              .atomic_algorithms = {kFilterGradientByAtomics, kFilterGradientByIndexedAtomics},
              .first = x,
              .second = y,
              .result = w};
  }
  HLOV_UNREACHABLE();
}

struct Algorithm {
  int number;
  size_t workspace_bytes;
};

// The one that cuDNN expects to be fastest, of those that are accurate and fit.
absl::StatusOr<std::optional<Algorithm>> ChooseAlgorithm(const Problem& p, ElementType type,
                                                         Handle handle, Handle window) {
  std::vector<RankedAlgorithm> ranked(p.algorithm_count);
  int count = 0;
  const CallResult outcome =
      p.rank(handle, p.first, p.second, window, p.result, p.algorithm_count, &count, ranked.data());
  if (IsDeclined(outcome)) return std::nullopt;
  HLOV_RETURN_IF_ERROR(CheckLibrary(outcome));
  ranked.resize(count);

  std::vector<int> accurate = p.direct_algorithms;
  if (!IsNarrowFloat(type)) absl::c_copy(p.atomic_algorithms, std::back_inserter(accurate));
  std::vector<int> candidates;
  for (const RankedAlgorithm& each : ranked) {
    if (each.status == kSuccess && absl::c_linear_search(accurate, each.algorithm))
      candidates.push_back(each.algorithm);
  }
  // The ranking is cut off at a count, and may list an algorithm once for each kind of math.
  for (const int number : accurate) {
    const auto is_it = [&](const RankedAlgorithm& each) { return each.algorithm == number; };
    if (absl::c_none_of(ranked, is_it)) candidates.push_back(number);
  }
  for (const int number : candidates) {
    size_t bytes = 0;
    const CallResult sized = p.size(handle, p.first, p.second, window, p.result, number, &bytes);
    if (IsDeclined(sized)) continue;
    HLOV_RETURN_IF_ERROR(CheckLibrary(sized));
    if (bytes <= kMaxWorkspace) return Algorithm{.number = number, .workspace_bytes = bytes};
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<LibraryCall> Prepare(const CudnnSpec& spec, LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(const Cudnn* cudnn, session.libraries().cudnn());
  HLOV_ASSIGN_OR_RETURN(Handle handle, session.HandleOf(*cudnn));
  HLOV_ASSIGN_OR_RETURN(Handle x, DescribeTensor(*cudnn, spec.type, spec.x, session));
  HLOV_ASSIGN_OR_RETURN(Handle w, DescribeFilter(*cudnn, spec, session));
  HLOV_ASSIGN_OR_RETURN(Handle y, DescribeTensor(*cudnn, spec.type, spec.y, session));
  HLOV_ASSIGN_OR_RETURN(Handle window, DescribeWindow(*cudnn, spec, session));
  const Problem p = ProblemOf(*cudnn, spec.kind, x, w, y);
  HLOV_ASSIGN_OR_RETURN(const std::optional<Algorithm> algorithm,
                        ChooseAlgorithm(p, spec.type, handle, window));
  if (!algorithm) return LibraryCall();

  const auto workspace = session.ReserveWorkspace(algorithm->workspace_bytes);
  const void* one = One(SumType(spec));
  return [=](absl::Span<void* const> addresses) {
    void* first = addresses[0];
    void* second = addresses[1];
    if (p.swaps_operands) std::swap(first, second);
    const CallResult outcome = p.convolve(
        handle, one, p.first, first, p.second, second, window, algorithm->number,
        workspace->address, algorithm->workspace_bytes, Zero(), p.result, addresses.back());
    return IsDeclined(outcome) ? Unsupported(outcome.symbol, " declined") : CheckLibrary(outcome);
  };
}

}  // namespace hlov::gpu
