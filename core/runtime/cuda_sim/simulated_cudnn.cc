// The cross-correlation y = x * w, and its two gradients. Each is a sum over the same triples of an
// element of x, one of w and one of y.

#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"

namespace hlov::gpu {
namespace simulated {
namespace {

constexpr int kFirstSpatial = 2;

// Images, or a filter whose images are y's features. In memory the features are minor.
struct Tensor {
  int64_t images() const { return sizes[0]; }
  int64_t features() const { return sizes[1]; }
  IntSpan space() const { return IntSpan(sizes).subspan(kFirstSpatial); }
  // Of the first feature.
  int64_t OffsetOf(int64_t image, IntSpan position) const {
    return (image * Product(space()) + RowMajorOffset(position, space())) * features();
  }

  ElementType type = ElementType::kF32;
  IntList sizes;
};

struct ConvolutionWindow {
  IntList padding, strides, dilations;
  int groups = 1;
  int math = 0;
  ElementType sum_type = ElementType::kF32;
};

ElementType TypeOf(int cudnn_type) {
  if (cudnn_type == kCudnnF16) return ElementType::kF16;
  if (cudnn_type == kCudnnBF16) return ElementType::kBF16;
  return cudnn_type == kCudnnF64 ? ElementType::kF64 : ElementType::kF32;
}

int SetTensor(Handle handle, int format, int type, int rank, const int* sizes) {
  Tensor& tensor = *static_cast<Tensor*>(handle);
  tensor = {.type = TypeOf(type), .sizes = IntList(sizes, sizes + rank)};
  const size_t spatial_rank = tensor.space().size();
  return SuccessIf(format == kFeaturesMinor && (spatial_rank == 2 || spatial_rank == 3) &&
                   *absl::c_min_element(tensor.sizes) > 0);
}

int SetFilter(Handle filter, int type, int format, int rank, const int* sizes) {
  return SetTensor(filter, format, type, rank, sizes);
}

ConvolutionWindow& AsWindow(Handle handle) { return *static_cast<ConvolutionWindow*>(handle); }

int SetWindow(Handle handle, int rank, const int* padding, const int* strides, const int* dilations,
              int mode, int sum_type) {
  ConvolutionWindow& window = AsWindow(handle);
  window.padding.assign(padding, padding + rank);
  window.strides.assign(strides, strides + rank);
  window.dilations.assign(dilations, dilations + rank);
  window.sum_type = TypeOf(sum_type);
  return SuccessIf(mode == kCrossCorrelation && *absl::c_min_element(window.padding) >= 0);
}

int SetGroups(Handle window, int groups) {
  AsWindow(window).groups = groups;
  return kSuccess;
}

int SetMath(Handle window, int math) {
  AsWindow(window).math = math;
  return kSuccess;
}

enum Role : uint8_t { kX, kW, kY };

struct Problem {
  bool IsValid() const {
    const auto& [x, w, y] = tensors;
    if (x.type != w.type || x.type != y.type) return false;
    if (window.sum_type != (IsNarrowFloat(x.type) ? ElementType::kF32 : x.type)) return false;
    if (x.features() != w.features() * window.groups || w.images() % window.groups != 0)
      return false;
    if (x.sizes.size() != w.sizes.size() || x.space().size() != window.padding.size()) return false;
    IntList sizes = {x.images(), w.images()};
    for (size_t d = 0; d < window.padding.size(); ++d) {
      const int64_t room =
          x.space()[d] + 2 * window.padding[d] - ((w.space()[d] - 1) * window.dilations[d] + 1);
      if (room < 0) return false;
      sizes.push_back(1 + room / window.strides[d]);
    }
    return y.sizes == sizes;
  }

  // Gives the offsets of the first features of x and y, and the tap's number. On padding, x has
  // none.
  template <typename Visit>
  void ForEachTap(const Visit& visit) const {
    const Tensor& x = tensors[kX];
    const Tensor& w = tensors[kW];
    const Tensor& y = tensors[kY];
    ForEachIndex(y.space(), [&](IntSpan position) {
      ForEachIndex(w.space(), [&](IntSpan tap) {
        IntList source(tap.size());
        bool is_padding = false;
        for (size_t d = 0; d < tap.size(); ++d) {
          source[d] =
              position[d] * window.strides[d] + tap[d] * window.dilations[d] - window.padding[d];
          is_padding |= source[d] < 0 || source[d] >= x.space()[d];
        }
        for (int64_t image = 0; image < x.images(); ++image) {
          std::optional<int64_t> in_x;
          if (!is_padding) in_x = x.OffsetOf(image, source);
          visit(in_x, y.OffsetOf(image, position), RowMajorOffset(tap, w.space()));
        }
      });
    });
  }

  // By role.
  std::array<Tensor, 3> tensors;
  ConvolutionWindow window;
};

std::vector<double> ReadOperand(const DeviceVector& operand, const ConvolutionWindow& window) {
  const Literal elements = operand.Read();
  const bool is_tf32 = operand.type == ElementType::kF32 && window.math != kNoTensorCores;
  std::vector<double> numbers(operand.size);
  for (int64_t i = 0; i < operand.size; ++i)
    numbers[i] = is_tf32 ? RoundedToTf32(elements.Real(i)) : elements.Real(i);
  return numbers;
}

// The result is the sum of the products of the other two.
template <Role kFirst, Role kSecond, Role kResult>
void Sum(const Problem& p, const std::array<DeviceVector, 3>& arrays) {
  const std::vector<double> first = ReadOperand(arrays[kFirst], p.window);
  const std::vector<double> second = ReadOperand(arrays[kSecond], p.window);
  std::vector<double> sums(arrays[kResult].size);
  const Tensor& w = p.tensors[kW];
  const int64_t taps = Product(w.space());
  const int64_t images_in_group = w.images() / p.window.groups;
  p.ForEachTap([&](std::optional<int64_t> in_x, int64_t in_y, int64_t tap) {
    if (!in_x && kResult == kX) return;
    for (int64_t k = 0; k < w.images(); ++k) {
      const int64_t first_of_group = k / images_in_group * w.features();
      for (int64_t c = 0; c < w.features(); ++c) {
        const int64_t at[] = {in_x.value_or(0) + first_of_group + c,
                              (k * taps + tap) * w.features() + c, in_y + k};
        // Padding is multiplied, as in a product of matrices. Only x has any, and it is the first.
        const double factor = in_x ? first[at[kFirst]] : 0;
        sums[at[kResult]] += factor * second[at[kSecond]];
      }
    }
  });
  Literal result = arrays[kResult].Read();
  for (int64_t i = 0; i < result.size(); ++i) result.SetReal(i, sums[i]);
  arrays[kResult].Write(result);
}

template <Role kFirst, Role kSecond, Role kResult>
int Convolve(Handle library, const void* alpha, Handle first, const void* first_data, Handle second,
             const void* second_data, Handle window, int, void* workspace, size_t, const void* beta,
             Handle result, void* result_data) {
  Problem p{.window = AsWindow(window)};
  std::array<DeviceVector, 3> arrays = {};
  const auto bind = [&](Role role, Handle descriptor, const void* data) {
    p.tensors[role] = *static_cast<Tensor*>(descriptor);
    arrays[role] = {
        .data = data, .type = p.tensors[role].type, .size = Product(p.tensors[role].sizes)};
  };
  bind(kFirst, first, first_data);
  bind(kSecond, second, second_data);
  bind(kResult, result, result_data);
  // Other factors are not simulated.
  const bool is_plain = ReadFactor(alpha, p.window.sum_type).Real(0) == 1 &&
                        ReadFactor(beta, p.window.sum_type).Real(0) == 0;
  const bool is_in_place =
      arrays[kResult].Overlaps(arrays[kFirst]) || arrays[kResult].Overlaps(arrays[kSecond]);
  if (!p.IsValid() || !is_plain || is_in_place) return kBadParameter;
  return Enqueue(StreamOf(library), arrays, workspace,
                 [=] { Sum<kFirst, kSecond, kResult>(p, arrays); });
}

// There is one algorithm, whose number is that of an implicit product for each kind.
int RankAlgorithms(Handle, Handle, Handle, Handle, Handle, int, int* count,
                   RankedAlgorithm* ranked) {
  *count = 1;
  *ranked = {.algorithm = 1};
  return kSuccess;
}

int GetWorkspaceSize(Handle, Handle, Handle, Handle, Handle, int, size_t* bytes) {
  *bytes = kWorkspaceBytes;
  return kSuccess;
}

Cudnn MakeTable() {
  Cudnn calls;
  calls.create.function = Create<LibraryState>;
  calls.destroy.function = Destroy<LibraryState>;
  calls.set_stream.function = SetStream;
  calls.create_tensor.function = Create<Tensor>;
  calls.set_tensor.function = SetTensor;
  calls.destroy_tensor.function = Destroy<Tensor>;
  calls.create_filter.function = Create<Tensor>;
  calls.set_filter.function = SetFilter;
  calls.destroy_filter.function = Destroy<Tensor>;
  calls.create_window.function = Create<ConvolutionWindow>;
  calls.set_window.function = SetWindow;
  calls.set_groups.function = SetGroups;
  calls.set_math.function = SetMath;
  calls.destroy_window.function = Destroy<ConvolutionWindow>;
  for (auto* rank : {&calls.rank_forward, &calls.rank_input_gradient, &calls.rank_filter_gradient})
    rank->function = RankAlgorithms;
  for (auto* size : {&calls.size_forward, &calls.size_input_gradient, &calls.size_filter_gradient})
    size->function = GetWorkspaceSize;
  calls.forward.function = Convolve<kX, kW, kY>;
  calls.input_gradient.function = Convolve<kW, kY, kX>;
  calls.filter_gradient.function = Convolve<kX, kY, kW>;
  return calls;
}

}  // namespace
}  // namespace simulated

absl::StatusOr<const Cudnn*> SimulatedCudnn() {
  static const Cudnn table = simulated::MakeTable();
  return &table;
}

}  // namespace hlov::gpu
