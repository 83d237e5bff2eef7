#include "hlov/oracles/interpreter/index_maps.h"

#include <limits>

namespace hlov {
namespace {

int64_t IndexAt(const Literal& indices, IntSpan index) {
  return IndexValue(indices.type(),
                    indices.Int(RowMajorOffset(index, indices.shape().dimensions())));
}

OperandElement PadSource(const Instruction& op, IntList index) {
  const Padding& padding = op[attr::kPadding];
  for (size_t d = 0; d < index.size(); ++d) {
    const int64_t offset = index[d] - padding[d].low;
    const int64_t step = padding[d].interior + 1;
    index[d] = offset / step;
    if (offset < 0 || offset % step != 0 || index[d] >= op.operand_shape(0).dimensions()[d])
      return {1, {}};
  }
  return {0, index};
}

OperandElement UpdateSource(const Instruction& op, IndexReader indices, const IntList& index) {
  IntList inside = ClampedStarts(op, indices);
  for (size_t d = 0; d < index.size(); ++d) {
    inside[d] = index[d] - inside[d];
    if (inside[d] < 0 || inside[d] >= op.operand_shape(1).dimensions()[d]) return {0, index};
  }
  return {1, inside};
}

}  // namespace

int64_t IndexValue(ElementType type, int64_t bits) {
  return bits < 0 && IsUnsigned(type) ? std::numeric_limits<int64_t>::max() : bits;
}

IntList Merge(int64_t rank, std::initializer_list<std::pair<IntSpan, IntSpan>> groups) {
  IntList index(rank, 0);
  for (const auto& [dimensions, coordinates] : groups) {
    for (size_t i = 0; i < dimensions.size(); ++i) index[dimensions[i]] = coordinates[i];
  }
  return index;
}

int64_t ByteOffset(const Shape& shape, IntSpan index) {
  return absl::c_inner_product(index, shape.strides(), int64_t{0}) * ByteWidth(shape.type());
}

IntList IndexAtByte(const Shape& shape, int64_t offset) {
  IntList index = shape.strides();
  for (int64_t d = 0; d < shape.rank(); ++d) {
    index[d] = offset / ByteWidth(shape.type()) / index[d] % shape.dimension(d);
  }
  return index;
}

IntList ClampedStarts(const Instruction& op, absl::Span<const Literal> operands) {
  return ClampedStarts(op, [&](int operand, IntSpan at) { return IndexAt(operands[operand], at); });
}

IntList ClampedStarts(const Instruction& op, IndexReader indices) {
  const bool update = op.Is(Opcode::kDynamicUpdateSlice);
  const Shape& window = update ? op.operand_shape(1) : op.shape;
  IntList starts;
  for (int d = 0; d < window.rank(); ++d) {
    starts.push_back(std::clamp<int64_t>(indices((update ? 2 : 1) + d, {}), 0,
                                         op.operand_shape(0).dimension(d) - window.dimension(d)));
  }
  return starts;
}

std::optional<IntList> WindowedElement(const IndexedWindows& w, const Literal& indices,
                                       IntSpan windowed_index, bool clamp) {
  return WindowedElement(
      w, [&](IntSpan at) { return IndexAt(indices, at); }, windowed_index, clamp);
}

std::optional<IntList> WindowedElement(const IndexedWindows& w,
                                       absl::FunctionRef<int64_t(IntSpan)> indices,
                                       IntSpan windowed_index, bool clamp) {
  IntList in_indices = Merge(w.indices.rank(), {{w.indices_batch, Pick(windowed_index, w.batch)}});
  IntList element =
      Merge(w.operand.rank(), {{w.operand_window, Pick(windowed_index, w.window)},
                               {w.operand_batching, Pick(in_indices, w.indices_batching)}});
  for (int64_t entry = 0; entry < std::ssize(w.started); ++entry) {
    if (w.index_vector_dimension < w.indices.rank()) in_indices[w.index_vector_dimension] = entry;
    const int64_t d = w.started[entry];
    const int64_t start = indices(in_indices);
    const int64_t last = w.operand.dimension(d) - w.window_sizes[d];
    if (!clamp && (start < 0 || start > last)) return std::nullopt;
    element[d] += std::clamp<int64_t>(start, 0, last);
  }
  return w.operand.element_count() == 0 ? std::nullopt : std::optional(element);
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

void ForEachProduct(const Instruction& convolution, IntSpan index,
                    absl::FunctionRef<void(IntSpan, IntSpan)> visit) {
  const ConvolutionRoles& roles = convolution[attr::kDimLabels];
  const Window& window = convolution[attr::kWindow];
  const int64_t rank = convolution.shape.rank();
  const IntList input_sizes = Pick(convolution.operand_shape(0).dimensions(), roles.input);
  const IntList output_sizes = Pick(convolution.shape.dimensions(), roles.output);
  const int64_t features = convolution.operand_shape(1).dimension(roles.kernel[1]);
  const int64_t feature_groups = convolution.attributes.GetOr(attr::kFeatureGroupCount, 1);
  const int64_t batch_groups = convolution.attributes.GetOr(attr::kBatchGroupCount, 1);
  const IntList out = Pick(index, roles.output);
  const int64_t batch = out[0] + out[1] / (output_sizes[1] / batch_groups) * output_sizes[0];
  const int64_t first_feature = out[1] / (output_sizes[1] / feature_groups) * features;
  ForEachIndex(WindowSizes(window), [&](IntList tap) {
    const std::optional<IntList> place =
        TapElement(window, IntSpan(input_sizes).subspan(2), IntSpan(out).subspan(2), tap);
    if (!place) return;
    for (size_t d = 0; d < tap.size(); ++d) {
      if (window[d].reversed != 0) tap[d] = window[d].size - 1 - tap[d];
    }
    IntList in_input = Merge(rank, {{roles.input, Concat({batch, 0}, *place)}});
    IntList in_kernel = Merge(rank, {{roles.kernel, Concat({out[1], 0}, tap)}});
    for (int64_t feature = 0; feature < features; ++feature) {
      in_input[roles.input[1]] = first_feature + feature;
      in_kernel[roles.kernel[1]] = feature;
      visit(in_input, in_kernel);
    }
  });
}

OperandElement SourceOf(const Instruction& op, absl::Span<const Literal> operands, IntSpan index) {
  return SourceOf(
      op, [&](int operand, IntSpan at) { return IndexAt(operands[operand], at); }, index);
}

OperandElement SourceOf(const Instruction& op, IndexReader indices, IntSpan index) {
  const Shape& operand = op.operand_shape(0);
  const IntList& dimensions = op[attr::kDimensions];
  IntList source(index.begin(), index.end());
  switch (op.opcode) {
    case Opcode::kBroadcast: return {0, Pick(index, dimensions)};
    case Opcode::kConcatenate:
      for (int i = 0;; ++i) {
        const int64_t size = op.operand_shape(i).dimension(dimensions[0]);
        if (source[dimensions[0]] < size) return {i, source};
        source[dimensions[0]] -= size;
      }
    case Opcode::kDynamicSlice:
      absl::c_transform(source, ClampedStarts(op, indices), source.begin(), std::plus());
      return {0, source};
    case Opcode::kDynamicUpdateSlice: return UpdateSource(op, indices, source);
    case Opcode::kGather: {
      const auto starts = [&](IntSpan at) { return indices(1, at); };
      return {0, *WindowedElement(IndexedWindows(op), starts, index, /*clamp=*/true)};
    }
    case Opcode::kPad: return PadSource(op, source);
    case Opcode::kReshape:
      return {0, RowMajorIndex(RowMajorOffset(index, op.shape.dimensions()), operand.dimensions())};
    case Opcode::kReverse:
      for (const int64_t d : dimensions) source[d] = operand.dimension(d) - 1 - index[d];
      return {0, source};
    case Opcode::kSlice:
      for (size_t d = 0; d < index.size(); ++d) {
        source[d] = op[attr::kSlice][d].start + index[d] * op[attr::kSlice][d].stride;
      }
      return {0, source};
    case Opcode::kTranspose: return {0, Merge(operand.rank(), {{dimensions, index}})};
    default: HLOV_UNREACHABLE();
  }
}

}  // namespace hlov
