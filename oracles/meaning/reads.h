// Which operand elements each op reads for one element of its result.
//
// This is written once for any kind of index. The lazy evaluator runs it on numbers, and the prover
// on symbolic sums. The reference interpreter has index maps of its own, and tests hold the three
// to each other.
//
// An algebra of indices provides:
//
//   Index, Condition               an Index has +, -, and * by a constant, and converts from one
//   Index Divide(index, divisor)   rounds down
//   Condition True(), False(), And(a, b), IsNonNegative(index)
//
// For an op that moves data, it also gives access to the operands:
//
//   Value Read(operand, index)
//   Index ClampedIndex(operand, index, low, high)     an integer element, as an index
//   Value Choose(condition, if_true, if_false)        each arm is a function
#pragma once

#include "hlov/core/ir/op_views.h"

namespace hlov::meaning {

template <typename Algebra>
using Indices = absl::InlinedVector<typename Algebra::Index, 6>;
template <typename Algebra>
using IndexSpan = absl::Span<const typename Algebra::Index>;

// An element that is read only if `when` holds. Otherwise the index may be out of bounds.
template <typename Algebra>
struct GuardedRead {
  Indices<Algebra> index;
  typename Algebra::Condition when;
};

// The two elements that one term of a dot or convolution multiplies.
template <typename Algebra>
struct ProductReads {
  Indices<Algebra> lhs;
  Indices<Algebra> rhs;
  typename Algebra::Condition when;
};

template <typename Algebra>
auto IsInRange(Algebra& algebra, const typename Algebra::Index& index, int64_t size) {
  using Index = typename Algebra::Index;
  if (size == 0) return algebra.False();
  return algebra.And(algebra.IsNonNegative(index), algebra.IsNonNegative(Index(size - 1) - index));
}

// index[dimensions[i]] = coordinates[first + i].
template <typename List, typename Coordinates>
void Place(List& index, IntSpan dimensions, const Coordinates& coordinates, size_t first = 0) {
  for (size_t i = 0; i < dimensions.size(); ++i) index[dimensions[i]] = coordinates[first + i];
}

template <typename Algebra>
Indices<Algebra> PickCoordinates(IndexSpan<Algebra> index, IntSpan dimensions) {
  Indices<Algebra> picked;
  for (const int64_t d : dimensions) picked.push_back(index[d]);
  return picked;
}

template <typename Algebra>
typename Algebra::Index Linearize(IndexSpan<Algebra> index, IntSpan sizes) {
  typename Algebra::Index offset = 0;
  for (size_t d = 0; d < sizes.size(); ++d) offset = offset * sizes[d] + index[d];
  return offset;
}

// The inverse of Linearize, into `index`. The offset is in range, so the first coordinate needs no
// remainder.
template <typename Algebra>
void Delinearize(Algebra& algebra, typename Algebra::Index offset, IntSpan sizes,
                 absl::Span<typename Algebra::Index> index) {
  for (int64_t d = std::ssize(sizes) - 1; d > 0; --d) {
    const typename Algebra::Index quotient = algebra.Divide(offset, sizes[d]);
    index[d] = offset - quotient * sizes[d];
    offset = quotient;
  }
  if (!sizes.empty()) index[0] = offset;
}

// Neighbouring dimensions whose sizes have the same product on both sides form a group, and each
// group is flattened and split on its own. From [2,3,4] to [6,4], (i, j, k) becomes (3i + j, k).
template <typename Algebra>
Indices<Algebra> Reshaped(Algebra& algebra, IndexSpan<Algebra> index, IntSpan from, IntSpan to) {
  Indices<Algebra> result(to.size(), 0);
  size_t from_left = from.size();
  size_t to_left = to.size();
  while (to_left > 0) {
    const size_t group_end = to_left;
    typename Algebra::Index offset = 0;
    int64_t from_size = 1;
    int64_t to_size = 1;
    // The side that is behind takes its next dimension.
    do {
      if (from_size < to_size) {
        --from_left;
        offset = offset + index[from_left] * from_size;
        from_size *= from[from_left];
      } else {
        --to_left;
        to_size *= to[to_left];
      }
    } while (from_size != to_size);
    const size_t count = group_end - to_left;
    Delinearize(algebra, offset, to.subspan(to_left, count),
                absl::MakeSpan(result).subspan(to_left, count));
  }
  return result;
}

// Turns a coordinate among `size` elements that lie `spacing` apart into the number of the element,
// and narrows `when` to where there is one.
template <typename Algebra>
typename Algebra::Index Undilated(Algebra& algebra, typename Algebra::Index coordinate,
                                  int64_t spacing, int64_t size,
                                  typename Algebra::Condition& when) {
  if (spacing != 1) {
    const typename Algebra::Index element = algebra.Divide(coordinate, spacing);
    when = algebra.And(when, algebra.IsNonNegative(element * spacing - coordinate));
    coordinate = element;
  }
  when = algebra.And(when, IsInRange(algebra, coordinate, size));
  return coordinate;
}

// ---- Ops that move data

// Among the operands in [first, end), of which `first` starts at coordinate 0.
template <typename Algebra>
typename Algebra::Value ConcatenatedElement(Algebra& algebra, const Instruction& op,
                                            IndexSpan<Algebra> index, int first, int end) {
  if (end - first == 1) return algebra.Read(first, index);
  const int64_t joined = op[attr::kDimensions][0];
  const int middle = first + (end - first) / 2;
  int64_t sizes[2] = {0, 0};
  for (int i = first; i < end; ++i)
    sizes[i < middle ? 0 : 1] += op.operand_shape(i).dimension(joined);
  Indices<Algebra> shifted(index.begin(), index.end());
  shifted[joined] = index[joined] - sizes[0];

  const auto in_first_half = [&] { return ConcatenatedElement(algebra, op, index, first, middle); };
  const auto in_second_half = [&] {
    return ConcatenatedElement(algebra, op, shifted, middle, end);
  };
  if (sizes[0] == 0) return in_second_half();
  if (sizes[1] == 0) return in_first_half();
  return algebra.Choose(algebra.IsNonNegative(shifted[joined]), in_second_half, in_first_half);
}

template <typename Algebra>
typename Algebra::Value PaddedElement(Algebra& algebra, const Instruction& op,
                                      IndexSpan<Algebra> index) {
  const Padding& padding = op[attr::kPadding];
  GuardedRead<Algebra> read{.when = algebra.True()};
  for (size_t d = 0; d < index.size(); ++d) {
    read.index.push_back(Undilated(algebra, index[d] - padding[d].low, padding[d].interior + 1,
                                   op.operand_shape(0).dimension(d), read.when));
  }
  return algebra.Choose(
      read.when, [&] { return algebra.Read(0, read.index); }, [&] { return algebra.Read(1, {}); });
}

// Where the window of a dynamic-slice or a dynamic-update-slice begins.
template <typename Algebra>
Indices<Algebra> WindowStart(Algebra& algebra, const Instruction& op) {
  const bool is_update = op.Is(Opcode::kDynamicUpdateSlice);
  const Shape& window = is_update ? op.operand_shape(1) : op.shape;
  const int first_start = is_update ? 2 : 1;
  Indices<Algebra> start;
  for (int d = 0; d < window.rank(); ++d) {
    const int64_t last = op.operand_shape(0).dimension(d) - window.dimension(d);
    start.push_back(algebra.ClampedIndex(first_start + d, {}, 0, last));
  }
  return start;
}

template <typename Algebra>
typename Algebra::Value UpdatedElement(Algebra& algebra, const Instruction& op,
                                       IndexSpan<Algebra> index) {
  GuardedRead<Algebra> update{.index = WindowStart(algebra, op), .when = algebra.True()};
  for (size_t d = 0; d < index.size(); ++d) {
    update.index[d] = index[d] - update.index[d];
    const int64_t size = op.operand_shape(1).dimension(d);
    update.when = algebra.And(update.when, IsInRange(algebra, update.index[d], size));
  }
  return algebra.Choose(
      update.when, [&] { return algebra.Read(1, update.index); },
      [&] { return algebra.Read(0, index); });
}

// The first element, in the operand, of one window of a gather or scatter. `window` has a
// coordinate for each batch dimension. A start that is out of bounds moves to within `slack` of
// them.
template <typename Algebra>
Indices<Algebra> WindowCorner(Algebra& algebra, const IndexedWindows& windows, int indices_operand,
                              IndexSpan<Algebra> window, int64_t slack) {
  Indices<Algebra> in_indices(windows.indices.rank(), 0);
  Place(in_indices, windows.indices_batch, window);
  Indices<Algebra> corner(windows.operand.rank(), 0);
  Place(corner, windows.operand_batching,
        PickCoordinates<Algebra>(in_indices, windows.indices_batching));
  const bool has_vector_dimension = windows.index_vector_dimension < windows.indices.rank();
  for (int64_t entry = 0; entry < std::ssize(windows.started); ++entry) {
    if (has_vector_dimension) in_indices[windows.index_vector_dimension] = entry;
    const int64_t d = windows.started[entry];
    const int64_t last = windows.operand.dimension(d) - windows.window_sizes[d];
    corner[d] = algebra.ClampedIndex(indices_operand, in_indices, -slack, last + slack);
  }
  return corner;
}

// The operand must not be empty.
template <typename Algebra>
typename Algebra::Value GatheredElement(Algebra& algebra, const IndexedWindows& windows,
                                        IndexSpan<Algebra> index) {
  Indices<Algebra> source =
      WindowCorner(algebra, windows, /*indices_operand=*/1,
                   PickCoordinates<Algebra>(index, windows.batch), /*slack=*/0);
  for (size_t i = 0; i < windows.window.size(); ++i) {
    const int64_t d = windows.operand_window[i];
    source[d] = source[d] + index[windows.window[i]];
  }
  return algebra.Read(0, source);
}

// For any op of OpFamily::kMovement.
template <typename Algebra>
typename Algebra::Value MovedElement(Algebra& algebra, const Instruction& op,
                                     IndexSpan<Algebra> index) {
  using Index = typename Algebra::Index;
  const Shape& operand = op.operand_shape(0);
  Indices<Algebra> source(index.begin(), index.end());
  switch (op.opcode) {
    HLOV_CASES_BUT_MOVEMENT
    HLOV_UNREACHABLE();

    case Opcode::kConcatenate:
      return ConcatenatedElement(algebra, op, index, /*first=*/0, op.operand_count());
    case Opcode::kDynamicUpdateSlice: return UpdatedElement(algebra, op, index);
    case Opcode::kGather: return GatheredElement(algebra, IndexedWindows(op), index);
    case Opcode::kPad: return PaddedElement(algebra, op, index);

    case Opcode::kBroadcast: source = PickCoordinates<Algebra>(index, op[attr::kDimensions]); break;
    case Opcode::kDynamicSlice:
      source = WindowStart(algebra, op);
      for (size_t d = 0; d < index.size(); ++d) source[d] = source[d] + index[d];
      break;
    case Opcode::kReshape:
      source = Reshaped(algebra, index, op.shape.dimensions(), operand.dimensions());
      break;
    case Opcode::kReverse:
      for (const int64_t d : op[attr::kDimensions])
        source[d] = Index(operand.dimension(d) - 1) - index[d];
      break;
    case Opcode::kSlice: {
      const SliceBounds& bounds = op[attr::kSlice];
      for (size_t d = 0; d < index.size(); ++d)
        source[d] = index[d] * bounds[d].stride + bounds[d].start;
      break;
    }
    case Opcode::kTranspose: Place(source, op[attr::kDimensions], index); break;
  }
  return algebra.Read(0, source);
}

// ---- Folds. A step is an index into what one element of the result folds, in row-major order.

inline IntList TapCounts(const Window& window) {
  IntList sizes;
  for (const WindowDimension& dimension : window) sizes.push_back(dimension.size);
  return sizes;
}

// The element under one tap of a window that is at `position` in an array of dimensions `base`.
template <typename Algebra>
GuardedRead<Algebra> TapRead(Algebra& algebra, const Window& window, IntSpan base,
                             IndexSpan<Algebra> position, IndexSpan<Algebra> tap) {
  GuardedRead<Algebra> read{.when = algebra.True()};
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    const auto dilated = position[d] * w.stride + tap[d] * w.window_dilation - w.pad_low;
    read.index.push_back(Undilated(algebra, dilated, w.base_dilation, base[d], read.when));
  }
  return read;
}

// For a reduce or a reduce-window.
class Reduction {
 public:
  explicit Reduction(const Instruction& op)
      : input_(op.operand_shape(0).dimensions()),
        window_(op.Is(Opcode::kReduceWindow) ? &op[attr::kWindow] : nullptr),
        kept_(OtherDimensions(std::ssize(input_), op[attr::kDimensions])),
        reduced_(OtherDimensions(std::ssize(input_), kept_)) {}

  IntList step_sizes() const { return window_ ? TapCounts(*window_) : Pick(input_, reduced_); }

  template <typename Algebra>
  GuardedRead<Algebra> ReadAt(Algebra& algebra, IndexSpan<Algebra> index,
                              IndexSpan<Algebra> step) const {
    if (window_) return TapRead(algebra, *window_, input_, index, step);
    GuardedRead<Algebra> read{.index = Indices<Algebra>(input_.size(), 0), .when = algebra.True()};
    Place(read.index, kept_, index);
    Place(read.index, reduced_, step);
    return read;
  }

 private:
  IntList input_;
  const Window* window_;
  IntList kept_;
  IntList reduced_;
};

// For a dot or a convolution. A term has an outer step, which says where it starts reading, and an
// inner one, which moves both reads along pairs of dimensions: for a convolution, a tap and a
// feature; for a dot, nothing and the contracting dimensions.
class Contraction {
 public:
  explicit Contraction(const Instruction& op) : op_(op) {
    if (op.Is(Opcode::kDot)) {
      dot_.emplace(op);
      lhs_inner_ = dot_->lhs.contracting;
      rhs_inner_ = dot_->rhs.contracting;
    } else {
      lhs_inner_ = {op[attr::kDimLabels].input[kFeature]};
      rhs_inner_ = {op[attr::kDimLabels].kernel[kFeature]};
    }
  }

  IntList outer_sizes() const { return dot_ ? IntList() : TapCounts(op_[attr::kWindow]); }
  IntList inner_sizes() const { return Pick(op_.operand_shape(1).dimensions(), rhs_inner_); }

  // At the inner step zero.
  template <typename Algebra>
  ProductReads<Algebra> FirstReads(Algebra& algebra, IndexSpan<Algebra> index,
                                   IndexSpan<Algebra> outer) const {
    ProductReads<Algebra> reads{.lhs = Indices<Algebra>(op_.operand_shape(0).rank(), 0),
                                .rhs = Indices<Algebra>(op_.operand_shape(1).rank(), 0),
                                .when = algebra.True()};
    if (!dot_) {
      PlaceTap(algebra, index, outer, reads);
      return reads;
    }
    const size_t batch_rank = dot_->lhs.batch.size();
    Place(reads.lhs, dot_->lhs.batch, index);
    Place(reads.rhs, dot_->rhs.batch, index);
    Place(reads.lhs, dot_->lhs.free, index, batch_rank);
    Place(reads.rhs, dot_->rhs.free, index, batch_rank + dot_->lhs.free.size());
    return reads;
  }

  // Moves `reads`, a copy of `first`, to an inner step.
  template <typename Algebra>
  void MoveTo(const ProductReads<Algebra>& first, IndexSpan<Algebra> inner,
              ProductReads<Algebra>& reads) const {
    for (size_t i = 0; i < inner.size(); ++i) {
      reads.lhs[lhs_inner_[i]] = first.lhs[lhs_inner_[i]] + inner[i];
      reads.rhs[rhs_inner_[i]] = inner[i];
    }
  }

 private:
  // Positions in the lists of ConvolutionRoles. A kernel's first is its output feature.
  static constexpr int kBatch = 0;
  static constexpr int kFeature = 1;
  static constexpr int kFirstSpatial = 2;

  template <typename Algebra>
  void PlaceTap(Algebra& algebra, IndexSpan<Algebra> index, IndexSpan<Algebra> tap,
                ProductReads<Algebra>& reads) const {
    const ConvolutionRoles& roles = op_[attr::kDimLabels];
    const Window& window = op_[attr::kWindow];
    const auto spatial = [](const IntList& all) { return IntSpan(all).subspan(kFirstSpatial); };
    const GuardedRead<Algebra> input =
        TapRead(algebra, window, Pick(op_.operand_shape(0).dimensions(), spatial(roles.input)),
                PickCoordinates<Algebra>(index, spatial(roles.output)), tap);
    reads.when = input.when;
    Place(reads.lhs, spatial(roles.input), input.index);
    for (size_t d = 0; d < window.size(); ++d) {
      const typename Algebra::Index last = window[d].size - 1;
      reads.rhs[spatial(roles.kernel)[d]] = window[d].reversed != 0 ? last - tap[d] : tap[d];
    }

    // The output features fall into groups, and each reads its own share of the input's batch or of
    // its features.
    const auto& output_feature = index[roles.output[kFeature]];
    const auto group_among = [&](AttributeKey<int64_t> count) -> typename Algebra::Index {
      const int64_t groups = op_.attributes.GetOr(count, 1);
      if (groups == 1) return 0;
      return algebra.Divide(output_feature, op_.shape.dimension(roles.output[kFeature]) / groups);
    };
    const int64_t batch_size = op_.shape.dimension(roles.output[kBatch]);
    reads.lhs[roles.input[kBatch]] =
        group_among(attr::kBatchGroupCount) * batch_size + index[roles.output[kBatch]];
    reads.lhs[roles.input[kFeature]] = group_among(attr::kFeatureGroupCount) * inner_sizes()[0];
    reads.rhs[roles.kernel[kBatch]] = output_feature;
  }

  const Instruction& op_;
  std::optional<DotDimensions> dot_;
  IntList lhs_inner_;
  IntList rhs_inner_;
};

// The update that one window of a scatter has for the element at `index`. A window that is partly
// out of bounds has none.
template <typename Algebra>
GuardedRead<Algebra> ScatteredUpdate(Algebra& algebra, const IndexedWindows& windows,
                                     int indices_operand, IndexSpan<Algebra> index,
                                     IndexSpan<Algebra> window) {
  Indices<Algebra> within = WindowCorner(algebra, windows, indices_operand, window, /*slack=*/1);
  GuardedRead<Algebra> update{
      .index = Indices<Algebra>(windows.batch.size() + windows.window.size(), 0),
      .when = algebra.True()};
  for (int64_t d = 0; d < std::ssize(within); ++d) {
    const int64_t size = windows.window_sizes[d];
    const int64_t starts = windows.operand.dimension(d) - size + 1;
    update.when = algebra.And(update.when, IsInRange(algebra, within[d], starts));
    within[d] = index[d] - within[d];
    update.when = algebra.And(update.when, IsInRange(algebra, within[d], size));
  }
  Place(update.index, windows.batch, window);
  Place(update.index, windows.window, PickCoordinates<Algebra>(within, windows.operand_window));
  return update;
}

// The algebra of plain numbers.
struct Numbers {
  using Index = int64_t;
  using Condition = bool;

  static int64_t Divide(int64_t index, int64_t divisor) {
    return index / divisor - (index % divisor < 0 ? 1 : 0);
  }
  static bool True() { return true; }
  static bool False() { return false; }
  static bool And(bool a, bool b) { return a && b; }
  static bool IsNonNegative(int64_t index) { return index >= 0; }
  template <typename IfTrue, typename IfFalse>
  static auto Choose(bool condition, const IfTrue& if_true, const IfFalse& if_false) {
    return condition ? if_true() : if_false();
  }
};

}  // namespace hlov::meaning
