#include "hlov/core/kernel/vectorization.h"

#include <bit>

#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/kernel_forms.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::codegen {
namespace {

// Fewer elements than this do not make a vector worth its while.
constexpr int64_t kMinVectorExtent = 8;
// From this many trips on, the idle registers in the last one hardly matter.
constexpr int64_t kTripsThatHideATail = 8;

bool IsTooNarrowForLanes(const Shape& result) {
  const std::optional<int64_t> minor = MinorDimension(result);
  return !minor || result.dimension(*minor) < kMinVectorExtent;
}

// True if the minor dimensions that a reduce keeps fill whole vectors between them. A loop then
// puts its lanes across them all.
bool KeptMinorsFillVectors(const Shape& input, IntSpan reduced, int64_t lanes) {
  int64_t elements = 1;
  for (const int64_t d : input.minor_to_major()) {
    if (Contains(reduced, d) || elements >= lanes || lanes % elements != 0) break;
    elements *= input.dimension(d);
  }
  return elements % lanes == 0;
}

// The position in `folded` of the most minor dimension of `operand` that is long enough for lanes.
std::optional<int64_t> BestFoldedDimension(const Shape& operand, IntSpan folded) {
  for (const int64_t d : operand.minor_to_major()) {
    if (Contains(folded, d) && operand.dimension(d) >= kMinVectorExtent) {
      return PositionOf(folded, d);
    }
  }
  return std::nullopt;
}

std::optional<int64_t> ReduceLaneDimension(const Instruction& reduce, const EmitOptions& options) {
  if (!MayReorder(reduce, options)) return std::nullopt;
  const Shape& input = reduce.operand_shape(0);
  const IntList reduced = ReducedDimensions(reduce);
  const std::optional<int64_t> best = BestFoldedDimension(input, reduced);
  if (!best) return std::nullopt;
  const bool is_contiguous = reduced[*best] == MinorDimension(input);
  const bool result_takes_lanes = !IsTooNarrowForLanes(reduce.shape.leaf(0)) ||
                                  KeptMinorsFillVectors(input, reduced, options.vector_lanes);
  return is_contiguous || !result_takes_lanes ? best : std::nullopt;
}

// True if lanes on the result's minor dimension read adjacent elements of one operand and a single
// element of the other.
bool ResultLanesAreContiguous(const Instruction& op, const DotDimensions& dot) {
  const int64_t free = *MinorDimension(op.shape) - std::ssize(dot.lhs.batch);
  const bool is_batch = free < 0;
  if (is_batch) return false;
  const int64_t lhs_free = std::ssize(dot.lhs.free);
  if (free < lhs_free) return dot.lhs.free[free] == MinorDimension(op.operand_shape(0));
  return dot.rhs.free[free - lhs_free] == MinorDimension(op.operand_shape(1));
}

std::optional<int64_t> DotLaneDimension(const Instruction& op, const EmitOptions& options) {
  if (options.strict_float && IsInexact(op.shape.type())) return std::nullopt;
  const DotDimensions dot(op);
  if (!IsTooNarrowForLanes(op.shape) && ResultLanesAreContiguous(op, dot)) return std::nullopt;
  return BestFoldedDimension(op.operand_shape(0), dot.lhs.contracting);
}

// The input features get the lanes if they are neighbours in both operands, as they are where there
// is one output feature.
std::optional<int64_t> ConvolutionLaneDimension(const Instruction& op, const EmitOptions& options) {
  if (options.strict_float && IsInexact(op.shape.type())) return std::nullopt;
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const Shape& kernel = op.operand_shape(1);
  if (MinorDimension(op.operand_shape(0)) != roles.input[1] ||
      MinorDimension(kernel) != roles.kernel[1] ||
      kernel.dimension(roles.kernel[1]) < kMinVectorExtent)
    return std::nullopt;
  // Among the terms, the features follow the window.
  return std::ssize(op[attr::kWindow]);
}

}  // namespace

int LanesFor(int64_t size, const EmitOptions& options, int registers) {
  if (options.vector_lanes == 1) return 1;
  int64_t lanes = int64_t{registers} * options.vector_lanes;
  // Wider than one register only where that leaves few of them idle.
  while (lanes > options.vector_lanes && size % lanes != 0 && size < kTripsThatHideATail * lanes) {
    lanes /= 2;
  }
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(size), lanes));
}

std::optional<int64_t> FoldLaneDimension(const Instruction& op, const EmitOptions& options) {
  if (options.vector_lanes == 1) return std::nullopt;
  if (op.Is(Opcode::kReduce)) return ReduceLaneDimension(op, options);
  if (op.Is(Opcode::kDot)) return DotLaneDimension(op, options);
  if (op.Is(Opcode::kConvolution)) return ConvolutionLaneDimension(op, options);
  return std::nullopt;
}

}  // namespace hlov::codegen
