// cuBLAS and cuDNN on the CPU, written from the formulas in their manuals, so that the way in which
// the runtime calls them is tested.

#include <array>

#include "hlov/core/ir/literal.h"
#include "hlov/core/runtime/cuda_sim/simulated_cuda.h"

namespace hlov::gpu {
namespace {

constexpr int kBadParameter = 7;

struct Session {
  Handle stream = nullptr;
};

template <typename T>
int Create(Handle* handle) {
  *handle = new T;
  return 0;
}

template <typename T>
int Destroy(Handle handle) {
  delete static_cast<T*>(handle);
  return 0;
}

int SetStream(Handle session, Handle stream) {
  static_cast<Session*>(session)->stream = stream;
  return 0;
}

int Enqueue(Handle session, const std::function<void()>& work) {
  return EnqueueSimulated(static_cast<Session*>(session)->stream, [work] {
    work();
    return absl::OkStatus();
  });
}

// Column-major matrices at equal distances.
struct Matrices {
  Shape AsVector(int count) const {
    const ElementType element = type == kRealF64    ? ElementType::kF64
                                : type == kRealF16  ? ElementType::kF16
                                : type == kRealBF16 ? ElementType::kBF16
                                                    : ElementType::kF32;
    return Shape::Array(
        element, {stride * (count - 1) + int64_t{leading} * ((transposed ? rows : columns) - 1) +
                  (transposed ? columns : rows)});
  }
  bool Valid(int count) const {
    return leading >= (transposed ? columns : rows) &&
           IsOnSimulatedDevice(data, AsVector(count).byte_size());
  }
  Literal Read(int count) const {
    return Literal::FromMemory(AsVector(count), static_cast<const std::byte*>(data));
  }
  int64_t At(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride + (transposed ? column + row * leading : row + column * leading);
  }

  const void* data;
  int type;
  // After transposing.
  int rows, columns;
  bool transposed;
  int leading;
  int64_t stride;
};

// C = alpha op(A) op(B) + beta C. With a beta of zero, C is not read.
int Gemm(Handle session, int a_op, int b_op, int m, int n, int k, const void* alpha_at,
         const void* a_data, int a_type, int a_leading, int64_t a_stride, const void* b_data,
         int b_type, int b_leading, int64_t b_stride, const void* beta_at, void* c_data, int c_type,
         int c_leading, int64_t c_stride, int count, int sum_type, int) {
  const Matrices a{a_data, a_type, m, k, a_op == kTransposed, a_leading, a_stride};
  const Matrices b{b_data, b_type, k, n, b_op == kTransposed, b_leading, b_stride};
  const Matrices c{c_data, c_type, m, n, false, c_leading, c_stride};
  if (!a.Valid(count) || !b.Valid(count) || !c.Valid(count) ||
      (sum_type == kSumInF64) != (c_type == kRealF64))
    return kBadParameter;
  const auto factor = [&](const void* at) {
    return sum_type == kSumInF64 ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
  };
  return Enqueue(session, [=, alpha = factor(alpha_at), beta = factor(beta_at)] {
    const Literal left = a.Read(count);
    const Literal right = b.Read(count);
    Literal result = c.Read(count);
    ForEachIndex({count, m, n}, [&](IntSpan at) {
      double sum = 0;
      for (int i = 0; i < k; ++i)
        sum += left.Real(a.At(at[0], at[1], i)) * right.Real(b.At(at[0], i, at[2]));
      const int64_t place = c.At(at[0], at[1], at[2]);
      result.SetReal(place, alpha * sum + (beta == 0 ? 0 : beta * result.Real(place)));
    });
    result.ToMemory(result.shape(), static_cast<std::byte*>(c_data));
  });
}

// A tensor or filter: images or output features, features, rows and columns, with the features
// minor.
struct Tensor {
  int64_t At(int64_t n, int64_t c, int64_t h, int64_t w) const {
    return ((n * sizes[2] + h) * sizes[3] + w) * sizes[1] + c;
  }
  bool Holds(const void* data) const {
    return IsOnSimulatedDevice(data, Product(sizes) * sizeof(float));
  }

  IntList sizes;
};

struct Convolution {
  std::array<int, 2> padding, strides, dilations;
};

int SetTensor(Handle tensor, int format, int type, int n, int c, int h, int w) {
  static_cast<Tensor*>(tensor)->sizes = {n, c, h, w};
  return format == kFeaturesLast && type == kFloatData && std::min({n, c, h, w}) > 0
             ? 0
             : kBadParameter;
}

int Convolve(Handle session, const void* alpha_at, Handle input, const void* input_data,
             Handle filter, const void* filter_data, Handle convolution, int, void*, size_t,
             const void* beta_at, Handle output, void* output_data) {
  const Tensor x = *static_cast<Tensor*>(input);
  const Tensor w = *static_cast<Tensor*>(filter);
  const Tensor y = *static_cast<Tensor*>(output);
  const Convolution how = *static_cast<Convolution*>(convolution);
  const auto extent = [&](int d) {
    return 1 + (x.sizes[2 + d] + int64_t{2} * how.padding[d] -
                ((w.sizes[2 + d] - 1) * how.dilations[d] + 1)) /
                   how.strides[d];
  };
  if (y.sizes != IntList{x.sizes[0], w.sizes[0], extent(0), extent(1)} ||
      x.sizes[1] != w.sizes[1] || !x.Holds(input_data) || !w.Holds(filter_data) ||
      !y.Holds(output_data))
    return kBadParameter;
  return Enqueue(session, [=, alpha = *static_cast<const float*>(alpha_at),
                           beta = *static_cast<const float*>(beta_at)] {
    ForEachIndex(y.sizes, [&](IntSpan at) {
      float sum = 0;
      ForEachIndex(IntSpan(w.sizes).subspan(1), [&](IntSpan tap) {
        const int64_t row = at[2] * how.strides[0] + tap[1] * how.dilations[0] - how.padding[0];
        const int64_t column = at[3] * how.strides[1] + tap[2] * how.dilations[1] - how.padding[1];
        if (row >= 0 && row < x.sizes[2] && column >= 0 && column < x.sizes[3])
          sum += static_cast<const float*>(input_data)[x.At(at[0], tap[0], row, column)] *
                 static_cast<const float*>(filter_data)[w.At(at[1], tap[0], tap[1], tap[2])];
      });
      float& result = static_cast<float*>(output_data)[y.At(at[0], at[1], at[2], at[3])];
      result = alpha * sum + (beta == 0 ? 0 : beta * result);
    });
  });
}

}  // namespace

const Cublas* SimulatedCublas() {
  static const Cublas cublas = [] {
    Cublas calls;
    calls.create.function = Create<Session>;
    calls.destroy.function = Destroy<Session>;
    calls.set_stream.function = SetStream;
    calls.set_workspace.function = [](Handle, void* memory, size_t bytes) {
      return IsOnSimulatedDevice(memory, bytes) ? 0 : kBadParameter;
    };
    calls.set_math.function = [](Handle, int) { return 0; };
    calls.gemm.function = Gemm;
    return calls;
  }();
  return &cublas;
}

const Cudnn* SimulatedCudnn() {
  static const Cudnn cudnn = [] {
    Cudnn calls;
    calls.create.function = Create<Session>;
    calls.destroy.function = Destroy<Session>;
    calls.set_stream.function = SetStream;
    calls.create_tensor.function = calls.create_filter.function = Create<Tensor>;
    calls.destroy_tensor.function = calls.destroy_filter.function = Destroy<Tensor>;
    calls.set_tensor.function = SetTensor;
    calls.set_filter.function = [](Handle filter, int type, int format, int k, int c, int h,
                                   int w) { return SetTensor(filter, format, type, k, c, h, w); };
    calls.create_convolution.function = Create<Convolution>;
    calls.destroy_convolution.function = Destroy<Convolution>;
    calls.set_convolution.function = [](Handle convolution, int pad_h, int pad_w, int stride_h,
                                        int stride_w, int dilation_h, int dilation_w, int mode,
                                        int type) {
      *static_cast<Convolution*>(convolution) = {
          {pad_h, pad_w}, {stride_h, stride_w}, {dilation_h, dilation_w}};
      return mode == kCrossCorrelation && type == kFloatData && std::min(pad_h, pad_w) >= 0
                 ? 0
                 : kBadParameter;
    };
    calls.set_math.function = [](Handle, int) { return 0; };
    calls.rank_algorithms.function = [](Handle, Handle, Handle, Handle, Handle, int, int* count,
                                        RankedAlgorithm* ranked) {
      *count = 1;
      *ranked = {};
      return 0;
    };
    calls.workspace_size.function = [](Handle, Handle, Handle, Handle, Handle, int, size_t* bytes) {
      *bytes = 0;
      return 0;
    };
    calls.convolve.function = Convolve;
    return calls;
  }();
  return &cudnn;
}

}  // namespace hlov::gpu
