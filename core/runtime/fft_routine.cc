#include <unsupported/Eigen/FFT>

#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// Transforms the lines along one dimension, keeping the first `outputs` points of each. A line
// shorter than `length` is the first half of the spectrum of a real signal.
std::vector<Complex> TransformLines(const std::vector<Complex>& values, IntList& sizes,
                                    int64_t dimension, int64_t length, int64_t outputs,
                                    bool inverse) {
  const int64_t inputs = std::exchange(sizes[dimension], outputs);
  const int64_t stride = Product(IntSpan(sizes).subspan(dimension + 1));
  std::vector<Complex> results(Product(sizes));
  std::vector<Complex> line(length);
  std::vector<Complex> transformed(length);
  Eigen::FFT<double> fft;
  for (int64_t number = 0; number * outputs < std::ssize(results); ++number) {
    const auto at = [&](int64_t size, int64_t i) {
      return (number / stride * size + i) * stride + number % stride;
    };
    for (int64_t i = 0; i < length; ++i) {
      line[i] = i < inputs ? values[at(inputs, i)] : std::conj(values[at(inputs, length - i)]);
    }
    // Eigen cannot plan a transform of one point.
    if (length == 1) {
      transformed = line;
    } else if (inverse) {
      fft.inv(transformed.data(), line.data(), length);
    } else {
      fft.fwd(transformed.data(), line.data(), length);
    }
    for (int64_t i = 0; i < outputs; ++i) results[at(outputs, i)] = transformed[i];
  }
  return results;
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const FftSpec& spec) {
  return [spec](void* const* addresses, const RunOptions&) {
    const Literal operand =
        Literal::FromMemory(spec.operand, static_cast<std::byte*>(addresses[0]));
    std::vector<Complex> values(operand.size());
    for (int64_t i = 0; i < operand.size(); ++i) values[i] = operand.Complex(i);
    IntList sizes = spec.operand.dimensions();
    int64_t dimension = spec.operand.rank() - std::ssize(spec.lengths);
    for (const int64_t length : spec.lengths) {
      values = TransformLines(values, sizes, dimension, length, spec.result.dimension(dimension),
                              spec.inverse);
      ++dimension;
    }
    Literal result(spec.result);
    for (int64_t i = 0; i < result.size(); ++i) result.SetComplex(i, values[i]);
    result.ToMemory(spec.result, static_cast<std::byte*>(addresses[1]));
    return absl::OkStatus();
  };
}

}  // namespace hlov
