#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"

#include <array>

#include "hlov/core/ir/literal.h"
#include "hlov/core/runtime/cuda_sim/simulated_driver.h"

namespace hlov::gpu {
namespace {

// CUBLAS_STATUS_INVALID_VALUE. It serves for cuDNN too.
constexpr int kBadParameter = 7;

int SuccessIf(bool is_valid) { return is_valid ? kSuccess : kBadParameter; }

// What a handle of either library stands for.
struct LibraryState {
  Handle stream = nullptr;
};

template <typename T>
int Create(Handle* handle) {
  *handle = new T;
  return kSuccess;
}

template <typename T>
int Destroy(Handle handle) {
  delete static_cast<T*>(handle);
  return kSuccess;
}

int SetStream(Handle library, Handle stream) {
  static_cast<LibraryState*>(library)->stream = stream;
  return kSuccess;
}

int SetMath(Handle, int) { return kSuccess; }

int Enqueue(Handle library, const std::function<void()>& work) {
  return EnqueueSimulated(static_cast<LibraryState*>(library)->stream, [work] {
    work();
    return absl::OkStatus();
  });
}

// Both libraries store this. With a beta of zero, not even a NaN in the old result shows.
template <typename T>
T Blend(T alpha, T computed, T beta, T old_result) {
  return alpha * computed + (beta == 0 ? 0 : beta * old_result);
}

// ---- cuBLAS

ElementType ElementTypeOf(int cuda_type) {
  if (cuda_type == kRealF64) return ElementType::kF64;
  if (cuda_type == kRealF16) return ElementType::kF16;
  if (cuda_type == kRealBF16) return ElementType::kBF16;
  return ElementType::kF32;
}

// `count` column-major matrices, `stride` elements apart.
struct Matrices {
  int stored_rows() const { return is_transposed ? columns : rows; }
  int stored_columns() const { return is_transposed ? rows : columns; }

  // All from the first element to the last.
  Shape AsVector() const {
    const int64_t last_column = stride * (count - 1) + int64_t{leading} * (stored_columns() - 1);
    return Shape::Array(ElementTypeOf(type), {last_column + stored_rows()});
  }
  bool IsValid() const {
    return leading >= stored_rows() && IsOnSimulatedDevice(data, AsVector().byte_size());
  }
  Literal Read() const {
    return Literal::FromMemory(AsVector(), static_cast<const std::byte*>(data));
  }
  int64_t OffsetOf(int64_t matrix, int64_t row, int64_t column) const {
    if (is_transposed) std::swap(row, column);
    return matrix * stride + column * leading + row;
  }

  const void* data;
  int type;
  int count;
  // After transposing.
  int rows;
  int columns;
  bool is_transposed;
  int leading;
  int64_t stride;
};

double ReadFactor(const void* address, int sum_type) {
  if (sum_type == kSumInF64) return *static_cast<const double*>(address);
  return *static_cast<const float*>(address);
}

// C = alpha op(A) op(B) + beta C.
int Gemm(Handle library, int a_op, int b_op, int m, int n, int k, const void* alpha_at,
         const void* a_data, int a_type, int a_leading, int64_t a_stride, const void* b_data,
         int b_type, int b_leading, int64_t b_stride, const void* beta_at, void* c_data, int c_type,
         int c_leading, int64_t c_stride, int count, int sum_type, int) {
  const Matrices a{.data = a_data,
                   .type = a_type,
                   .count = count,
                   .rows = m,
                   .columns = k,
                   .is_transposed = a_op == kTransposed,
                   .leading = a_leading,
                   .stride = a_stride};
  const Matrices b{.data = b_data,
                   .type = b_type,
                   .count = count,
                   .rows = k,
                   .columns = n,
                   .is_transposed = b_op == kTransposed,
                   .leading = b_leading,
                   .stride = b_stride};
  const Matrices c{.data = c_data,
                   .type = c_type,
                   .count = count,
                   .rows = m,
                   .columns = n,
                   .is_transposed = false,
                   .leading = c_leading,
                   .stride = c_stride};
  if (!a.IsValid() || !b.IsValid() || !c.IsValid()) return kBadParameter;
  if ((sum_type == kSumInF64) != (c_type == kRealF64)) return kBadParameter;
  const double alpha = ReadFactor(alpha_at, sum_type);
  const double beta = ReadFactor(beta_at, sum_type);
  return Enqueue(library, [=] {
    const Literal lhs = a.Read();
    const Literal rhs = b.Read();
    Literal result = c.Read();
    ForEachIndex({count, m, n}, [&](IntSpan index) {
      const int64_t matrix = index[0];
      const int64_t row = index[1];
      const int64_t column = index[2];
      double sum = 0;
      for (int i = 0; i < k; ++i)
        sum += lhs.Real(a.OffsetOf(matrix, row, i)) * rhs.Real(b.OffsetOf(matrix, i, column));
      const int64_t offset = c.OffsetOf(matrix, row, column);
      result.SetReal(offset, Blend(alpha, sum, beta, result.Real(offset)));
    });
    result.ToMemory(result.shape(), static_cast<std::byte*>(c_data));
  });
}

int SetWorkspace(Handle, void* memory, size_t bytes) {
  return SuccessIf(IsOnSimulatedDevice(memory, bytes));
}

Cublas MakeCublas() {
  Cublas calls;
  calls.create.function = Create<LibraryState>;
  calls.destroy.function = Destroy<LibraryState>;
  calls.set_stream.function = SetStream;
  calls.set_workspace.function = SetWorkspace;
  calls.set_math.function = SetMath;
  calls.gemm.function = Gemm;
  return calls;
}

// ---- cuDNN

// Images, or a filter whose `n` are the output features. In memory the order is n, h, w, c.
struct Tensor {
  int64_t OffsetOf(int64_t n, int64_t c, int64_t h, int64_t w) const {
    return ((n * sizes[2] + h) * sizes[3] + w) * sizes[1] + c;
  }
  bool FitsOnDeviceAt(const void* data) const {
    return IsOnSimulatedDevice(data, Product(sizes) * sizeof(float));
  }

  // n, c, h, w.
  IntList sizes;
};

// One spatial dimension of a convolution.
struct Axis {
  int64_t OutputSize(int64_t input_size, int64_t taps) const {
    const int64_t dilated_taps = (taps - 1) * dilation + 1;
    return 1 + (input_size + 2 * padding - dilated_taps) / stride;
  }
  int64_t InputIndex(int64_t output_index, int64_t tap) const {
    return output_index * stride + tap * dilation - padding;
  }

  int64_t padding = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
};

struct Convolution {
  Axis rows;
  Axis columns;
};

int SetTensor(Handle tensor, int format, int type, int n, int c, int h, int w) {
  static_cast<Tensor*>(tensor)->sizes = {n, c, h, w};
  return SuccessIf(format == kNhwc && type == kFloatData && std::min({n, c, h, w}) > 0);
}

int SetFilter(Handle filter, int type, int format, int k, int c, int h, int w) {
  return SetTensor(filter, format, type, k, c, h, w);
}

int SetConvolution(Handle convolution, int pad_h, int pad_w, int stride_h, int stride_w,
                   int dilation_h, int dilation_w, int mode, int type) {
  *static_cast<Convolution*>(convolution) = {
      .rows = {.padding = pad_h, .stride = stride_h, .dilation = dilation_h},
      .columns = {.padding = pad_w, .stride = stride_w, .dilation = dilation_w}};
  return SuccessIf(mode == kCrossCorrelation && type == kFloatData && std::min(pad_h, pad_w) >= 0);
}

// There is one algorithm, and it needs no workspace.
int RankAlgorithms(Handle, Handle, Handle, Handle, Handle, int, int* count,
                   RankedAlgorithm* ranked) {
  *count = 1;
  *ranked = {};
  return kSuccess;
}

int GetWorkspaceSize(Handle, Handle, Handle, Handle, Handle, int, size_t* bytes) {
  *bytes = 0;
  return kSuccess;
}

// y = alpha (x convolved with w) + beta y.
int Convolve(Handle library, const void* alpha_at, Handle input, const void* input_data,
             Handle filter, const void* filter_data, Handle convolution, int, void*, size_t,
             const void* beta_at, Handle output, void* output_data) {
  const Tensor x = *static_cast<Tensor*>(input);
  const Tensor w = *static_cast<Tensor*>(filter);
  const Tensor y = *static_cast<Tensor*>(output);
  const Axis rows = static_cast<Convolution*>(convolution)->rows;
  const Axis columns = static_cast<Convolution*>(convolution)->columns;
  const IntList output_sizes = {x.sizes[0], w.sizes[0], rows.OutputSize(x.sizes[2], w.sizes[2]),
                                columns.OutputSize(x.sizes[3], w.sizes[3])};
  if (y.sizes != output_sizes || x.sizes[1] != w.sizes[1]) return kBadParameter;
  if (!x.FitsOnDeviceAt(input_data) || !w.FitsOnDeviceAt(filter_data) ||
      !y.FitsOnDeviceAt(output_data))
    return kBadParameter;
  const float alpha = *static_cast<const float*>(alpha_at);
  const float beta = *static_cast<const float*>(beta_at);
  const auto* inputs = static_cast<const float*>(input_data);
  const auto* weights = static_cast<const float*>(filter_data);
  auto* outputs = static_cast<float*>(output_data);
  return Enqueue(library, [=] {
    ForEachIndex(y.sizes, [&](IntSpan index) {
      const int64_t image = index[0];
      const int64_t output_feature = index[1];
      float sum = 0;
      ForEachIndex(IntSpan(w.sizes).subspan(1), [&](IntSpan tap) {
        const int64_t feature = tap[0];
        const int64_t row = rows.InputIndex(index[2], tap[1]);
        const int64_t column = columns.InputIndex(index[3], tap[2]);
        const bool is_padding = row < 0 || row >= x.sizes[2] || column < 0 || column >= x.sizes[3];
        if (is_padding) return;
        sum += inputs[x.OffsetOf(image, feature, row, column)] *
               weights[w.OffsetOf(output_feature, feature, tap[1], tap[2])];
      });
      float& result = outputs[y.OffsetOf(image, output_feature, index[2], index[3])];
      result = Blend(alpha, sum, beta, result);
    });
  });
}

Cudnn MakeCudnn() {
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
  calls.create_convolution.function = Create<Convolution>;
  calls.set_convolution.function = SetConvolution;
  calls.set_math.function = SetMath;
  calls.destroy_convolution.function = Destroy<Convolution>;
  calls.rank_algorithms.function = RankAlgorithms;
  calls.workspace_size.function = GetWorkspaceSize;
  calls.convolve.function = Convolve;
  return calls;
}

}  // namespace

const Cublas& SimulatedCublas() {
  static const Cublas cublas = MakeCublas();
  return cublas;
}

const Cudnn& SimulatedCudnn() {
  static const Cudnn cudnn = MakeCudnn();
  return cudnn;
}

}  // namespace hlov::gpu
