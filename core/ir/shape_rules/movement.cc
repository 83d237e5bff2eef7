// Shapes of the ops that move elements, and of scatter, which mirrors gather.
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {
namespace {

absl::Status CheckWindowFits(const IntList& sizes, const Shape& operand) {
  const auto fits = [](int64_t size, int64_t limit) { return size >= 0 && size <= limit; };
  HLOV_REQUIRE(absl::c_equal(sizes, operand.dimensions(), fits), "a window of ",
               AttributeText(sizes), " does not fit in ", operand.ToStringWithoutLayouts());
  return absl::OkStatus();
}

absl::Status CheckStarts(const Instruction& op, int first) {
  const int64_t rank = op.operand_shape(0).rank();
  HLOV_REQUIRE(op.operand_count() == first + rank, "it needs ", rank, " start indices");
  for (int i = first; i < op.operand_count(); ++i) {
    HLOV_REQUIRE(op.operand_shape(i).is_scalar() && IsInteger(op.operand_shape(i).type()),
                 "start index ", op.operand(i)->name, " must be an integer scalar");
  }
  return absl::OkStatus();
}

// What must hold before IndexedWindows can read the attributes.
absl::Status CheckWindowDimensions(const Instruction& op, const Shape& indices, IntSpan window,
                                   IntSpan dropped) {
  const int64_t rank = op.operand_shape(0).rank();
  const int64_t* vector_dimension = op.attributes.Find(attr::kIndexVectorDim);
  HLOV_REQUIRE(IsInteger(indices.type()), "the indices must be integers");
  HLOV_REQUIRE(vector_dimension && *vector_dimension >= 0 && *vector_dimension <= indices.rank(),
               "it needs an index_vector_dim of at most ", indices.rank());
  HLOV_RETURN_IF_ERROR(
      CheckDimensions("the list of collapsed and batching dimensions", dropped, rank));
  HLOV_REQUIRE(std::ssize(window) + std::ssize(dropped) == rank,
               "window, collapsed and batching dimensions must add up to the operand's rank");
  // XLA's layout normalization permutes those of a scatter.
  HLOV_REQUIRE(op.Is(Opcode::kScatter) || absl::c_is_sorted(window),
               "the window dimensions must ascend");
  const bool vector_is_implicit = *vector_dimension == indices.rank();
  const int64_t batch_rank = vector_is_implicit ? indices.rank() : indices.rank() - 1;
  return CheckDimensions("the list of window dimensions", window, std::ssize(window) + batch_rank);
}

// The dimensions of the windowed array.
absl::StatusOr<IntList> WindowedSizes(const IndexedWindows& w) {
  const bool vector_is_implicit = w.index_vector_dimension == w.indices.rank();
  const int64_t vector_size =
      vector_is_implicit ? 1 : w.indices.dimension(w.index_vector_dimension);
  HLOV_REQUIRE(std::ssize(w.started) == vector_size, "each start vector has ", vector_size,
               " entries, but ", w.started.size(), " are mapped to the operand");
  HLOV_RETURN_IF_ERROR(CheckDimensions("the list of started and batching dimensions",
                                       Concat(w.started, w.operand_batching), w.operand.rank()));
  HLOV_RETURN_IF_ERROR(CheckDimensions("the list of batching dimensions of the indices",
                                       w.indices_batching, w.indices.rank()));
  HLOV_REQUIRE(!Contains(w.indices_batching, w.index_vector_dimension) &&
                   Pick(w.operand.dimensions(), w.operand_batching) ==
                       Pick(w.indices.dimensions(), w.indices_batching),
               "the batching dimensions of the operand and the indices do not match");
  IntList sizes(w.window.size() + w.batch.size());
  for (size_t i = 0; i < w.window.size(); ++i) {
    sizes[w.window[i]] = w.window_sizes[w.operand_window[i]];
  }
  for (size_t i = 0; i < w.batch.size(); ++i) {
    sizes[w.batch[i]] = w.indices.dimension(w.indices_batch[i]);
  }
  return sizes;
}

}  // namespace

absl::StatusOr<Shape> Broadcast(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const IntList& dimensions = op[attr::kDimensions];
  HLOV_REQUIRE(op.shape.is_array(), "the result must be an array");
  HLOV_RETURN_IF_ERROR(CheckDimensions("dimensions", dimensions, op.shape.rank()));
  HLOV_REQUIRE(Pick(op.shape.dimensions(), dimensions) == operand.dimensions(),
               "dimensions=", AttributeText(dimensions), " of the result do not have the sizes of ",
               operand.ToStringWithoutLayouts());
  return op.shape.WithType(operand.type());
}

absl::StatusOr<Shape> Concatenate(const Instruction& op) {
  const Shape& first = op.operand_shape(0);
  HLOV_REQUIRE(op[attr::kDimensions].size() == 1, "it needs exactly one dimension");
  HLOV_RETURN_IF_ERROR(CheckDimensions("dimensions", op[attr::kDimensions], first.rank()));
  const int64_t joined = op[attr::kDimensions][0];
  const IntList others = OtherDimensions(first.rank(), {joined});
  IntList sizes = first.dimensions();
  for (int i = 1; i < op.operand_count(); ++i) {
    const Shape& next = op.operand_shape(i);
    HLOV_REQUIRE(next.type() == first.type() && next.rank() == first.rank() &&
                     Pick(next.dimensions(), others) == Pick(sizes, others),
                 next.ToStringWithoutLayouts(), " cannot follow ", first.ToStringWithoutLayouts());
    sizes[joined] = Saturate(__int128{sizes[joined]} + next.dimension(joined));
  }
  return Shape::Array(first.type(), sizes);
}

absl::StatusOr<Shape> Pad(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const Padding& padding = op[attr::kPadding];
  HLOV_REQUIRE(op.operand_shape(1).Compatible(Shape::Scalar(operand.type())),
               "the padding value must be ", Name(operand.type()), "[]");
  HLOV_REQUIRE(std::ssize(padding) == operand.rank(), "it needs padding for each dimension");
  IntList sizes;
  for (int64_t i = 0; i < operand.rank(); ++i) {
    const __int128 size = operand.dimension(i);
    const __int128 gaps = std::max<__int128>(size - 1, 0);
    const int64_t with_interior = Saturate(size + gaps * padding[i].interior);
    sizes.push_back(Saturate(__int128{with_interior} + padding[i].low + padding[i].high));
    HLOV_REQUIRE(padding[i].interior >= 0 && sizes.back() >= 0, "dimension ", i,
                 " gets a negative size or negative interior padding");
  }
  return Shape::Array(operand.type(), sizes);
}

absl::StatusOr<Shape> Slice(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const SliceBounds& bounds = op[attr::kSlice];
  HLOV_REQUIRE(std::ssize(bounds) == operand.rank(), "it needs bounds for each dimension");
  IntList sizes;
  for (int64_t i = 0; i < operand.rank(); ++i) {
    const auto [start, limit, stride] = bounds[i];
    HLOV_REQUIRE(0 <= start && start <= limit && limit <= operand.dimension(i) && stride > 0, "[",
                 start, ":", limit, ":", stride, "] does not fit in a dimension of size ",
                 operand.dimension(i));
    sizes.push_back(CeilDiv(limit - start, stride));
  }
  return Shape::Array(operand.type(), sizes);
}

absl::StatusOr<Shape> Gather(const Instruction& op) {
  const IntList dropped = Concat(op[attr::kCollapsedSliceDims], op[attr::kOperandBatchingDims]);
  HLOV_RETURN_IF_ERROR(
      CheckWindowDimensions(op, op.operand_shape(1), op[attr::kOffsetDims], dropped));
  const IndexedWindows windows(op);
  HLOV_RETURN_IF_ERROR(CheckWindowFits(windows.window_sizes, windows.operand));
  HLOV_ASSIGN_OR_RETURN(const IntList sizes, WindowedSizes(windows));
  for (const int64_t size : Pick(windows.window_sizes, dropped)) {
    HLOV_REQUIRE(size == 1 || (size == 0 && Contains(sizes, 0)),
                 "collapsed and batching dimensions need a slice size of 1");
  }
  return Shape::Array(windows.operand.type(), sizes);
}

absl::StatusOr<Shape> Scatter(const Instruction& op) {
  const int count = VariadicCount(op);
  HLOV_REQUIRE(op.operand_count() % 2 == 1, "it needs targets, indices and as many updates");
  HLOV_ASSIGN_OR_RETURN(const std::vector<ElementType> types,
                        ParallelOperands(op, /*first=*/0, count));
  HLOV_ASSIGN_OR_RETURN(const std::vector<ElementType> update_types,
                        ParallelOperands(op, count + 1, count));
  HLOV_REQUIRE(types == update_types, "the updates must have the types of the targets");
  HLOV_RETURN_IF_ERROR(CheckCombiner(*op.callee(), types));
  const Shape& updates = op.operands.back()->shape;
  const IntList& window = op[attr::kUpdateWindowDims];
  HLOV_RETURN_IF_ERROR(
      CheckWindowDimensions(op, op.operand_shape(count), window,
                            Concat(op[attr::kInsertedWindowDims], op[attr::kInputBatchingDims])));
  HLOV_RETURN_IF_ERROR(CheckDimensions("update_window_dims", window, updates.rank()));
  const IndexedWindows windows(op);
  HLOV_ASSIGN_OR_RETURN(const IntList sizes, WindowedSizes(windows));
  HLOV_REQUIRE(sizes == updates.dimensions(), "the updates must have dimensions ",
               AttributeText(sizes));
  for (const int64_t dimension : windows.operand_window) {
    HLOV_REQUIRE(windows.window_sizes[dimension] <= windows.operand.dimension(dimension),
                 "the update window is larger than the target in dimension ", dimension);
  }
  return ArraysOf(types, windows.operand.dimensions());
}

absl::StatusOr<Shape> DynamicSlice(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  HLOV_RETURN_IF_ERROR(CheckStarts(op, /*first=*/1));
  HLOV_RETURN_IF_ERROR(CheckWindowFits(op[attr::kDynamicSliceSizes], operand));
  return Shape::Array(operand.type(), op[attr::kDynamicSliceSizes]);
}

absl::StatusOr<Shape> UpdateSlice(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  HLOV_RETURN_IF_ERROR(CheckStarts(op, /*first=*/2));
  HLOV_REQUIRE(op.operand_shape(1).type() == operand.type(), "the update has another type");
  HLOV_RETURN_IF_ERROR(CheckWindowFits(op.operand_shape(1).dimensions(), operand));
  return operand;
}

absl::StatusOr<Shape> Reshape(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  HLOV_REQUIRE(op.shape.is_array() && op.shape.element_count() == operand.element_count(),
               "the result must have the ", operand.element_count(), " elements of the operand");
  return op.shape.WithType(operand.type());
}

absl::StatusOr<Shape> Reverse(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  HLOV_RETURN_IF_ERROR(CheckDimensions("dimensions", op[attr::kDimensions], operand.rank()));
  return operand;
}

absl::StatusOr<Shape> Transpose(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const IntList& dimensions = op[attr::kDimensions];
  HLOV_REQUIRE(std::ssize(dimensions) == operand.rank() && IsPermutation(dimensions),
               "dimensions must be a permutation of the operand's");
  return Shape::Array(operand.type(), Pick(operand.dimensions(), dimensions));
}

}  // namespace hlov::shape_rules
