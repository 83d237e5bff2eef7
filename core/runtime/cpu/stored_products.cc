// Products of f32 in executables of versions 1 to 3, which left them to the runtime. Newer code has
// its own, which are several times quicker.
#include <Eigen/Core>

#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Input = Eigen::Map<const Matrix>;
using Output = Eigen::Map<Matrix>;

Matrix Read(const void* data, int64_t batch, int64_t rows, int64_t columns, bool is_column_major) {
  const float* first = static_cast<const float*>(data) + batch * rows * columns;
  if (is_column_major) return Input(first, columns, rows).transpose();
  return Input(first, rows, columns);
}

// Within one image. None if the tap is on padding or on a hole.
std::optional<int64_t> InputPosition(const ConvolutionSpec& spec, IntSpan position, IntSpan tap) {
  int64_t offset = 0;
  for (size_t d = 0; d < spec.window.size(); ++d) {
    const WindowDimension& w = spec.window[d];
    const int64_t size = spec.input[2 + d];
    const int64_t dilated = position[d] * w.stride + tap[d] * w.window_dilation - w.pad_low;
    if (dilated < 0 || dilated % w.base_dilation != 0 || dilated / w.base_dilation >= size)
      return std::nullopt;
    offset = offset * size + dilated / w.base_dilation;
  }
  return offset;
}

void ConvolveImage(const ConvolutionSpec& spec, void* const* addresses, int64_t image) {
  const IntSpan positions = IntSpan(spec.output).subspan(2);
  const IntSpan taps = IntSpan(spec.kernel).subspan(2);
  const int64_t features = spec.input[1];
  const int64_t input_rows = Product(IntSpan(spec.input).subspan(2));
  const Matrix input = Read(addresses[0], image, input_rows, features, /*is_column_major=*/false);
  Output result(static_cast<float*>(addresses[2]) + image * Product(positions) * spec.output[1],
                Product(positions), spec.output[1]);
  result.setZero();
  ForEachIndex(taps, [&](const IntList& tap) {
    Matrix under_tap = Matrix::Zero(result.rows(), features);
    ForEachIndex(positions, [&](const IntList& position) {
      const std::optional<int64_t> row = InputPosition(spec, position, tap);
      if (row) under_tap.row(RowMajorOffset(position, positions)) = input.row(*row);
    });
    result.noalias() += under_tap * Read(addresses[1], RowMajorOffset(tap, taps), features,
                                         spec.output[1], /*is_column_major=*/false);
  });
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const GemmSpec& spec) {
  return [spec](void* const* addresses, const RunOptions&) {
    for (int64_t batch = 0; batch < spec.batches; ++batch) {
      Matrix sum = Matrix::Zero(spec.m, spec.n);
      if (spec.accumulate)
        sum = Read(addresses[2], batch, spec.m, spec.n, /*is_column_major=*/false);
      sum.noalias() += Read(addresses[0], batch, spec.m, spec.k, spec.lhs_column_major) *
                       Read(addresses[1], batch, spec.k, spec.n, spec.rhs_column_major);
      float* result = static_cast<float*>(addresses[spec.accumulate ? 3 : 2]);
      Output(result + batch * spec.m * spec.n, spec.m, spec.n) = sum;
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Routine> MakeRoutine(const ConvolutionSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    options.threads().ParallelFor(spec.input[0], [&](int64_t begin, int64_t end) {
      for (int64_t image = begin; image < end; ++image) ConvolveImage(spec, addresses, image);
    });
    return absl::OkStatus();
  };
}

}  // namespace hlov
