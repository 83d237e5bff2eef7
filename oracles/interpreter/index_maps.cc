#include "hlov/oracles/interpreter/index_maps.h"

#include <limits>

namespace hlov {
namespace {

int64_t IndexAt(const Literal& indices, IntSpan index) {
  return IndexValue(indices.type(),
                    indices.Int(RowMajorOffset(index, indices.shape().dimensions())));
}

OperandElement ConcatenateSource(const Instruction& op, IntList index) {
  const int64_t dimension = op[attr::kDimensions][0];
  int piece = 0;
  while (index[dimension] >= op.operand_shape(piece).dimension(dimension)) {
    index[dimension] -= op.operand_shape(piece).dimension(dimension);
    ++piece;
  }
  return {.operand = piece, .index = std::move(index)};
}

OperandElement PadSource(const Instruction& op, IntList index) {
  const Padding& padding = op[attr::kPadding];
  const IntList& sizes = op.operand_shape(0).dimensions();
  for (size_t d = 0; d < index.size(); ++d) {
    const int64_t offset = index[d] - padding[d].low;
    const int64_t step = padding[d].interior + 1;
    index[d] = offset / step;
    const bool is_padding = offset < 0 || offset % step != 0 || index[d] >= sizes[d];
    if (is_padding) return {.operand = 1, .index = {}};
  }
  return {.operand = 0, .index = std::move(index)};
}

OperandElement UpdateSliceSource(const Instruction& op, IndexReader indices, IntList index) {
  const IntList starts = ClampedStarts(op, indices);
  IntList in_update = index;
  for (size_t d = 0; d < index.size(); ++d) in_update[d] -= starts[d];
  if (IsInBounds(in_update, op.operand_shape(1).dimensions())) {
    return {.operand = 1, .index = std::move(in_update)};
  }
  return {.operand = 0, .index = std::move(index)};
}

}  // namespace

int64_t IndexValue(ElementType type, int64_t bits) {
  return bits < 0 && IsUnsigned(type) ? std::numeric_limits<int64_t>::max() : bits;
}

IntList AssembleIndex(int64_t rank, std::initializer_list<IndexPart> parts) {
  IntList index(rank, 0);
  for (const auto& [dimensions, coordinates] : parts) {
    for (size_t i = 0; i < dimensions.size(); ++i) index[dimensions[i]] = coordinates[i];
  }
  return index;
}

bool IsInBounds(IntSpan index, IntSpan dimensions) {
  const auto is_inside = [](int64_t at, int64_t size) { return at >= 0 && at < size; };
  return absl::c_equal(index, dimensions, is_inside);
}

int64_t ByteOffset(const Shape& shape, IntSpan index) {
  return absl::c_inner_product(index, shape.strides(), int64_t{0}) * ByteWidth(shape.type());
}

IntList IndexAtByte(const Shape& shape, int64_t offset) {
  const int64_t element = offset / ByteWidth(shape.type());
  const IntList strides = shape.strides();
  IntList index(shape.rank());
  for (int64_t d = 0; d < shape.rank(); ++d) index[d] = element / strides[d] % shape.dimension(d);
  return index;
}

IntList ClampedStarts(const Instruction& op, absl::Span<const Literal> operands) {
  return ClampedStarts(op, [&](int operand, IntSpan at) { return IndexAt(operands[operand], at); });
}

IntList ClampedStarts(const Instruction& op, IndexReader indices) {
  const bool is_update = op.Is(Opcode::kDynamicUpdateSlice);
  const Shape& window = is_update ? op.operand_shape(1) : op.shape;
  const int first_start_operand = is_update ? 2 : 1;
  IntList starts;
  for (int d = 0; d < window.rank(); ++d) {
    const int64_t start = indices(first_start_operand + d, {});
    const int64_t last_start = op.operand_shape(0).dimension(d) - window.dimension(d);
    starts.push_back(std::clamp<int64_t>(start, 0, last_start));
  }
  return starts;
}

std::optional<IntList> WindowedElement(const IndexedWindows& windows, const Literal& indices,
                                       IntSpan windowed_index, OutOfBounds out_of_bounds) {
  const auto read = [&](IntSpan at) { return IndexAt(indices, at); };
  return WindowedElement(windows, read, windowed_index, out_of_bounds);
}

std::optional<IntList> WindowedElement(const IndexedWindows& windows,
                                       absl::FunctionRef<int64_t(IntSpan)> indices,
                                       IntSpan windowed_index, OutOfBounds out_of_bounds) {
  // The batch coordinates say which start vector to read, and the others where in the window we
  // are.
  IntList in_indices = AssembleIndex(
      windows.indices.rank(), {{windows.indices_batch, Pick(windowed_index, windows.batch)}});
  IntList element =
      AssembleIndex(windows.operand.rank(),
                    {{windows.operand_window, Pick(windowed_index, windows.window)},
                     {windows.operand_batching, Pick(in_indices, windows.indices_batching)}});

  const bool has_vector_dimension = windows.index_vector_dimension < windows.indices.rank();
  for (int64_t entry = 0; entry < std::ssize(windows.started); ++entry) {
    if (has_vector_dimension) in_indices[windows.index_vector_dimension] = entry;
    const int64_t d = windows.started[entry];
    const int64_t start = indices(in_indices);
    const int64_t last_start = windows.operand.dimension(d) - windows.window_sizes[d];
    const bool is_outside = start < 0 || start > last_start;
    if (is_outside && out_of_bounds == OutOfBounds::kSkip) return std::nullopt;
    element[d] += std::clamp<int64_t>(start, 0, last_start);
  }
  if (windows.operand.element_count() == 0) return std::nullopt;
  return element;
}

std::optional<IntList> TapElement(const Window& window, IntSpan base, IntSpan position,
                                  IntSpan tap) {
  IntList element;
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    const int64_t dilated = position[d] * w.stride + tap[d] * w.window_dilation - w.pad_low;
    if (dilated < 0 || dilated % w.base_dilation != 0 || dilated / w.base_dilation >= base[d]) {
      return std::nullopt;
    }
    element.push_back(dilated / w.base_dilation);
  }
  return element;
}

IntList WindowSizes(const Window& window) {
  IntList sizes;
  for (const WindowDimension& dimension : window) sizes.push_back(dimension.size);
  return sizes;
}

DotOperandIndices::DotOperandIndices(const Instruction& dot, const DotDimensions& dimensions,
                                     IntSpan index)
    : dimensions_(dimensions) {
  const IntSpan batch = index.first(dimensions.lhs.batch.size());
  const IntSpan lhs_free = index.subspan(batch.size(), dimensions.lhs.free.size());
  const IntSpan rhs_free = index.subspan(batch.size() + lhs_free.size());
  lhs_ = AssembleIndex(dot.operand_shape(0).rank(),
                       {{dimensions.lhs.batch, batch}, {dimensions.lhs.free, lhs_free}});
  rhs_ = AssembleIndex(dot.operand_shape(1).rank(),
                       {{dimensions.rhs.batch, batch}, {dimensions.rhs.free, rhs_free}});
}

void ForEachProduct(const Instruction& convolution, IntSpan index,
                    absl::FunctionRef<void(IntSpan, IntSpan)> visit) {
  // The roles list the dimensions of the input and output as (batch, feature, spatial...), and of
  // the kernel as (output feature, input feature, spatial...).
  constexpr int kFirstSpatial = 2;
  const ConvolutionRoles& roles = convolution[attr::kDimLabels];
  const Window& window = convolution[attr::kWindow];
  const int64_t rank = convolution.shape.rank();
  const IntList input_sizes = Pick(convolution.operand_shape(0).dimensions(), roles.input);
  const IntList output_sizes = Pick(convolution.shape.dimensions(), roles.output);
  const IntList output_index = Pick(index, roles.output);
  const int64_t output_feature = output_index[1];

  // The output features are split evenly into groups. Each group reads its own share of the input's
  // batch, or of its features.
  const auto group_among = [&](int64_t groups) {
    return output_feature / (output_sizes[1] / groups);
  };
  const int64_t batch_group = group_among(convolution.attributes.GetOr(attr::kBatchGroupCount, 1));
  const int64_t feature_group =
      group_among(convolution.attributes.GetOr(attr::kFeatureGroupCount, 1));
  const int64_t batch = batch_group * output_sizes[0] + output_index[0];
  const int64_t features_per_group = convolution.operand_shape(1).dimension(roles.kernel[1]);

  const IntSpan base = IntSpan(input_sizes).subspan(kFirstSpatial);
  const IntSpan position = IntSpan(output_index).subspan(kFirstSpatial);
  ForEachIndex(WindowSizes(window), [&](IntList tap) {
    const std::optional<IntList> spatial = TapElement(window, base, position, tap);
    if (!spatial) return;
    for (size_t d = 0; d < tap.size(); ++d) {
      if (window[d].reversed != 0) tap[d] = window[d].size - 1 - tap[d];
    }
    IntList in_input = AssembleIndex(rank, {{roles.input, Concat({batch, 0}, *spatial)}});
    IntList in_kernel = AssembleIndex(rank, {{roles.kernel, Concat({output_feature, 0}, tap)}});
    for (int64_t feature = 0; feature < features_per_group; ++feature) {
      in_input[roles.input[1]] = feature_group * features_per_group + feature;
      in_kernel[roles.kernel[1]] = feature;
      visit(in_input, in_kernel);
    }
  });
}

OperandElement SourceOf(const Instruction& op, absl::Span<const Literal> operands, IntSpan index) {
  const auto read = [&](int operand, IntSpan at) { return IndexAt(operands[operand], at); };
  return SourceOf(op, read, index);
}

OperandElement SourceOf(const Instruction& op, IndexReader indices, IntSpan index) {
  const Shape& operand = op.operand_shape(0);
  const auto in_first_operand = [](IntList at) {
    return OperandElement{.operand = 0, .index = std::move(at)};
  };
  IntList source(index.begin(), index.end());
  switch (op.opcode) {
    HLOV_CASES_BUT_MOVEMENT
    HLOV_UNREACHABLE();

    case Opcode::kBroadcast: return in_first_operand(Pick(index, op[attr::kDimensions]));
    case Opcode::kConcatenate: return ConcatenateSource(op, std::move(source));
    case Opcode::kDynamicSlice: {
      const IntList starts = ClampedStarts(op, indices);
      for (size_t d = 0; d < index.size(); ++d) source[d] += starts[d];
      return in_first_operand(std::move(source));
    }
    case Opcode::kDynamicUpdateSlice: return UpdateSliceSource(op, indices, std::move(source));
    case Opcode::kGather: {
      const auto starts = [&](IntSpan at) { return indices(/*operand=*/1, at); };
      return in_first_operand(
          *WindowedElement(IndexedWindows(op), starts, index, OutOfBounds::kClamp));
    }
    case Opcode::kPad: return PadSource(op, std::move(source));
    case Opcode::kReshape: {
      const int64_t offset = RowMajorOffset(index, op.shape.dimensions());
      return in_first_operand(RowMajorIndex(offset, operand.dimensions()));
    }
    case Opcode::kReverse:
      for (const int64_t d : op[attr::kDimensions]) source[d] = operand.dimension(d) - 1 - index[d];
      return in_first_operand(std::move(source));
    case Opcode::kSlice: {
      const auto& ranges = op[attr::kSlice];
      for (size_t d = 0; d < index.size(); ++d) {
        source[d] = ranges[d].start + index[d] * ranges[d].stride;
      }
      return in_first_operand(std::move(source));
    }
    case Opcode::kTranspose:
      return in_first_operand(AssembleIndex(operand.rank(), {{op[attr::kDimensions], index}}));
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov
