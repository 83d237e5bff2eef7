// FFTs through Eigen, one dimension at a time. Between dimensions the values are c128.
//
// The real side of a transform goes with its last dimension. For example, an RFFT of f32[4,6] over
// both first turns each row into the 4 values that start its spectrum, and then transforms the
// columns of that 4 by 4 array. The IRFFT does the columns first and the rows last.
#include <unsupported/Eigen/FFT>

#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// A smaller array is done before other threads have woken.
constexpr int64_t kElementsWorthThreads = 4096;

// The lines of a row-major array along one dimension.
struct Lines {
  // Where a line starts, if the dimension has this size.
  int64_t Start(int64_t line, int64_t size) const {
    return line / stride * size * stride + line % stride;
  }

  int64_t count;
  // From one element of a line to the next.
  int64_t stride;
  // Of the transform. A shorter input or output is the first half of the spectrum of a real signal.
  int64_t length;
  int64_t input_length;
  int64_t output_length;
  bool inverse;
};

// `line` has room for the whole length.
template <typename Value>
void TransformLine(const Lines& lines, Value* line, Complex* transformed) {
  // It keeps its plans.
  thread_local Eigen::FFT<double> fft;
  if (lines.length == 1) {
    // Eigen cannot plan a transform of one point.
    transformed[0] = line[0];
  } else if constexpr (std::is_floating_point_v<Value>) {
    fft.fwd(transformed, line, lines.length);
  } else {
    // The spectrum of a real signal is its own mirror image, conjugated.
    for (int64_t i = lines.input_length; i < lines.length; ++i)
      line[i] = std::conj(line[lines.length - i]);
    if (lines.inverse) {
      fft.inv(transformed, line, lines.length);
    } else {
      fft.fwd(transformed, line, lines.length);
    }
  }
}

template <typename From, typename To>
void TransformLines(const Lines& lines, const From* from, To* to, int64_t begin, int64_t end) {
  using Value = std::conditional_t<std::is_floating_point_v<From>, double, Complex>;
  std::vector<Value> line(lines.length);
  std::vector<Complex> transformed(lines.length);
  for (int64_t number = begin; number < end; ++number) {
    const From* input = from + lines.Start(number, lines.input_length);
    for (int64_t i = 0; i < lines.input_length; ++i) line[i] = input[i * lines.stride];
    TransformLine(lines, line.data(), transformed.data());
    To* output = to + lines.Start(number, lines.output_length);
    for (int64_t i = 0; i < lines.output_length; ++i) {
      if constexpr (std::is_floating_point_v<To>) {
        output[i * lines.stride] = static_cast<To>(transformed[i].real());
      } else {
        output[i * lines.stride] = static_cast<To>(transformed[i]);
      }
    }
  }
}

template <typename From, typename To>
void TransformDimension(const Lines& lines, const From* from, To* to, ThreadPool& pool) {
  const auto transform = [&](int64_t begin, int64_t end) {
    TransformLines(lines, from, to, begin, end);
  };
  if (lines.count * lines.output_length < kElementsWorthThreads) {
    transform(0, lines.count);
  } else {
    pool.ParallelFor(lines.count, transform);
  }
}

template <typename From, typename To>
void Transform(const FftSpec& spec, const void* operand_data, void* result_data, ThreadPool& pool) {
  const auto* operand = static_cast<const From*>(operand_data);
  auto* result = static_cast<To*>(result_data);
  const int64_t steps = std::ssize(spec.lengths);
  // The array after the steps so far.
  IntList sizes = spec.operand.dimensions();
  std::vector<Complex> values;
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t axis = std::is_floating_point_v<From> ? steps - 1 - step : step;
    const int64_t dimension = spec.operand.rank() - steps + axis;
    const Lines lines{.count = Product(sizes) / sizes[dimension],
                      .stride = Product(IntSpan(sizes).subspan(dimension + 1)),
                      .length = spec.lengths[axis],
                      .input_length = sizes[dimension],
                      .output_length = spec.result.dimension(dimension),
                      .inverse = spec.inverse};
    sizes[dimension] = lines.output_length;
    const auto transform_into = [&](auto* to) {
      if (step == 0) {
        TransformDimension(lines, operand, to, pool);
      } else {
        TransformDimension(lines, values.data(), to, pool);
      }
    };
    if (step + 1 == steps) {
      transform_into(result);
    } else {
      std::vector<Complex> next(Product(sizes));
      transform_into(next.data());
      values = std::move(next);
    }
  }
}

using TransformFunction = void (*)(const FftSpec&, const void*, void*, ThreadPool&);

template <typename Real>
TransformFunction TransformFor(const FftSpec& spec) {
  if (!IsComplex(spec.operand.type())) return Transform<Real, std::complex<Real>>;
  if (!IsComplex(spec.result.type())) return Transform<std::complex<Real>, Real>;
  return Transform<std::complex<Real>, std::complex<Real>>;
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const FftSpec& spec) {
  const bool is_double = ComponentType(spec.result.type()) == ElementType::kF64;
  const TransformFunction transform =
      is_double ? TransformFor<double>(spec) : TransformFor<float>(spec);
  return [spec, transform](void* const* addresses, const RunOptions& options) {
    if (spec.operand.element_count() == 0) {
      std::memset(addresses[1], 0, spec.result.byte_size());
    } else {
      transform(spec, addresses[0], addresses[1], options.threads());
    }
    return absl::OkStatus();
  };
}

}  // namespace hlov
