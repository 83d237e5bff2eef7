// Products of f32 matrices, through oneDNN's sgemm.
#include <oneapi/dnnl/dnnl.hpp>

#include "hlov/core/runtime/cpu/onednn.h"
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// Threads get whole strips of this many rows or columns, which is one AVX-512 vector of f32.
constexpr int64_t kStripWidth = 16;

// A rectangle of one product's result.
struct Tile {
  int64_t batch;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

void MultiplyTile(const GemmSpec& spec, void* const* addresses, const Tile& tile) {
  const auto array = [&](int i) { return static_cast<float*>(addresses[i]); };
  const int64_t lhs_row_stride = spec.lhs_column_major ? 1 : spec.k;
  const int64_t rhs_column_stride = spec.rhs_column_major ? spec.k : 1;
  const float* lhs = array(0) + tile.batch * spec.m * spec.k + tile.first_row * lhs_row_stride;
  const float* rhs =
      array(1) + tile.batch * spec.k * spec.n + tile.first_column * rhs_column_stride;
  const int64_t corner = (tile.batch * spec.m + tile.first_row) * spec.n + tile.first_column;
  float* result = array(spec.accumulate ? 3 : 2) + corner;

  // sgemm adds to what the result holds.
  if (spec.accumulate && array(2) != array(3)) {
    const float* addend = array(2) + corner;
    for (int64_t row = 0; row < tile.rows; ++row)
      std::copy_n(addend + row * spec.n, tile.columns, result + row * spec.n);
  }

  const char lhs_transpose = spec.lhs_column_major ? 'T' : 'N';
  const char rhs_transpose = spec.rhs_column_major ? 'T' : 'N';
  const int64_t lhs_leading = spec.lhs_column_major ? spec.m : spec.k;
  const int64_t rhs_leading = spec.rhs_column_major ? spec.k : spec.n;
  const float beta = spec.accumulate ? 1 : 0;
  dnnl::error::wrap_c_api(
      dnnl_sgemm(lhs_transpose, rhs_transpose, tile.rows, tile.columns, spec.k, /*alpha=*/1, lhs,
                 lhs_leading, rhs, rhs_leading, beta, result, spec.n),
      "sgemm failed");
}

absl::Status Multiply(const GemmSpec& spec, void* const* addresses, ThreadPool& pool) {
  // Each tile packs the whole of the other operand, so it is the longer side that gets cut.
  const bool cuts_rows = spec.m >= spec.n;
  const int64_t side = cuts_rows ? spec.m : spec.n;
  const int64_t strips_per_batch = CeilDiv(side, kStripWidth);
  // Strips are numbered through all batches, so a range of them is one tile in each that it meets.
  const auto multiply_strips = [&](int64_t begin, int64_t end) {
    for (int64_t batch = begin / strips_per_batch; batch * strips_per_batch < end; ++batch) {
      const int64_t strips_before = batch * strips_per_batch;
      const int64_t first = std::max<int64_t>(begin - strips_before, 0) * kStripWidth;
      const int64_t limit = std::min((end - strips_before) * kStripWidth, side);
      Tile tile{
          .batch = batch, .first_row = 0, .rows = spec.m, .first_column = 0, .columns = spec.n};
      if (cuts_rows) {
        tile.first_row = first;
        tile.rows = limit - first;
      } else {
        tile.first_column = first;
        tile.columns = limit - first;
      }
      MultiplyTile(spec, addresses, tile);
    }
  };
  return ParallelForWithOneDnn(pool, spec.batches * strips_per_batch, multiply_strips);
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const GemmSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    return Multiply(spec, addresses, options.threads());
  };
}

}  // namespace hlov
