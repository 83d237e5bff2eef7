#include <unsupported/Eigen/FFT>

#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// The lines of an array along one dimension, before and after they are transformed. One that is
// shorter than `length` is the first half of the spectrum of a real signal.
struct Lines {
  int64_t count, stride;
  int64_t inputs, length, outputs;
  bool inverse;
};

template <typename From, typename To>
void TransformSome(const Lines& lines, const From* from, To* to, int64_t begin, int64_t end) {
  // It keeps its plans.
  thread_local Eigen::FFT<double> fft;
  constexpr bool kRealInput = std::is_floating_point_v<From>;
  std::vector<std::conditional_t<kRealInput, double, Complex>> line(lines.length);
  std::vector<Complex> transformed(lines.length);
  for (int64_t number = begin; number < end; ++number) {
    const auto first = [&](int64_t size) {
      return number / lines.stride * size * lines.stride + number % lines.stride;
    };
    const From* input = from + first(lines.inputs);
    for (int64_t i = 0; i < lines.inputs; ++i) line[i] = input[i * lines.stride];
    // Eigen cannot plan a transform of one point.
    if (lines.length == 1) {
      transformed[0] = line[0];
    } else if constexpr (kRealInput) {
      fft.fwd(transformed.data(), line.data(), lines.length);
    } else {
      for (int64_t i = lines.inputs; i < lines.length; ++i)
        line[i] = std::conj(line[lines.length - i]);
      lines.inverse ? fft.inv(transformed.data(), line.data(), lines.length)
                    : fft.fwd(transformed.data(), line.data(), lines.length);
    }
    To* output = to + first(lines.outputs);
    for (int64_t i = 0; i < lines.outputs; ++i) {
      if constexpr (std::is_floating_point_v<To>) {
        output[i * lines.stride] = static_cast<To>(transformed[i].real());
      } else {
        output[i * lines.stride] = static_cast<To>(transformed[i]);
      }
    }
  }
}

// Between dimensions the values are c128. The real side of a transform goes with its last
// dimension.
template <typename From, typename To>
void Transform(const FftSpec& spec, const void* operand, void* result, ThreadPool& pool) {
  constexpr int64_t kElementsWorthThreads = 4096;
  IntList sizes = spec.operand.dimensions();
  const int64_t count = std::ssize(spec.lengths);
  std::vector<Complex> values;
  for (int64_t step = 0; step < count; ++step) {
    const int64_t which = std::is_floating_point_v<From> ? count - 1 - step : step;
    const int64_t d = spec.operand.rank() - count + which;
    const Lines lines{Product(sizes) / sizes[d],
                      Product(IntSpan(sizes).subspan(d + 1)),
                      sizes[d],
                      spec.lengths[which],
                      spec.result.dimension(d),
                      spec.inverse};
    sizes[d] = lines.outputs;
    std::vector<Complex> next(step + 1 == count ? 0 : Product(sizes));
    const auto some = [&](int64_t begin, int64_t end) {
      const auto into = [&](auto* to) {
        step == 0 ? TransformSome(lines, static_cast<const From*>(operand), to, begin, end)
                  : TransformSome(lines, values.data(), to, begin, end);
      };
      next.empty() ? into(static_cast<To*>(result)) : into(next.data());
    };
    Product(sizes) < kElementsWorthThreads ? some(0, lines.count)
                                           : pool.ParallelFor(lines.count, some);
    values = std::move(next);
  }
}

template <typename Real>
auto TransformFor(const FftSpec& spec) {
  using Pair = std::complex<Real>;
  return !IsComplex(spec.operand.type()) ? Transform<Real, Pair>
         : IsComplex(spec.result.type()) ? Transform<Pair, Pair>
                                         : Transform<Pair, Real>;
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const FftSpec& spec) {
  const auto transform = ComponentType(spec.result.type()) == ElementType::kF64
                             ? TransformFor<double>(spec)
                             : TransformFor<float>(spec);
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
