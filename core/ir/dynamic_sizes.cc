#include "hlov/core/ir/dynamic_sizes.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

using Ties = std::vector<std::vector<OperandDimension>>;

constexpr absl::string_view kPaddedArguments = "hlov_padded_arguments";
constexpr absl::string_view kPaddedResults = "hlov_padded_results";

// Ties each dimension but `except` across `count` operands. Scalars among them have none.
void TieAlike(const Instruction& op, int first, int count, Ties& ties, int64_t except = -1) {
  std::map<int64_t, std::vector<OperandDimension>> by_dimension;
  for (int operand = first; operand < first + count; ++operand) {
    for (int64_t dimension = 0; dimension < op.operand_shape(operand).rank(); ++dimension) {
      if (dimension != except) by_dimension[dimension].push_back({operand, dimension});
    }
  }
  for (auto& [dimension, tie] : by_dimension) ties.push_back(std::move(tie));
}

void TiePairs(int left, IntSpan of_left, int right, IntSpan of_right, Ties& ties) {
  for (size_t i = 0; i < of_left.size(); ++i)
    ties.push_back({{left, of_left[i]}, {right, of_right[i]}});
}

void TieScatter(const Instruction& scatter, Ties& ties) {
  const IndexedWindows windows(scatter);
  const int count = VariadicCount(scatter);
  TieAlike(scatter, /*first=*/0, count, ties);
  TiePairs(0, windows.operand_batching, count, windows.indices_batching, ties);
  for (int updates = count + 1; updates < scatter.operand_count(); ++updates) {
    TiePairs(count, windows.indices_batch, updates, windows.batch, ties);
    for (size_t i = 0; i < windows.window.size(); ++i) {
      const bool spans_operand = scatter.operand_shape(updates).dimension(windows.window[i]) ==
                                 windows.operand.dimension(windows.operand_window[i]);
      if (spans_operand)
        ties.push_back({{0, windows.operand_window[i]}, {updates, windows.window[i]}});
    }
  }
}

// As `{{0,1},{2,0}}`.
std::string DimensionsText(const DynamicDimensions& dynamic) {
  const auto append = [](std::string* out, const DynamicDimension& each) {
    absl::StrAppend(out, "{", each.leaf, ",", each.dimension, "}");
  };
  return absl::StrCat("{", absl::StrJoin(dynamic, ",", append), "}");
}

// Leaves out what does not fit the shape, which an edit of the header could cause.
DynamicDimensions DimensionsInHeader(const Module& module, absl::string_view name,
                                     const Shape& shape) {
  const AttributeValue* value = module.attributes.Find(name);
  if (!value) return {};
  const std::vector<std::string> numbers =
      absl::StrSplit(AttributeText(*value), absl::ByAnyChar("{,}"), absl::SkipEmpty());
  const int arrays = shape.leaf_count() - static_cast<int>(numbers.size() / 2);
  DynamicDimensions dynamic;
  for (size_t i = 0; i + 1 < numbers.size(); i += 2) {
    DynamicDimension each{};
    const bool fits =
        absl::SimpleAtoi(numbers[i], &each.leaf) &&
        absl::SimpleAtoi(numbers[i + 1], &each.dimension) && each.leaf >= 0 && each.leaf < arrays &&
        each.dimension >= 0 && each.dimension < shape.leaf(each.leaf).rank() &&
        shape.leaf(arrays + static_cast<int>(i / 2)).Compatible(Shape::Scalar(ElementType::kS32));
    if (!fits) return {};
    dynamic.push_back(each);
  }
  return dynamic;
}

}  // namespace

bool HasDynamicSizes(const Module& module) {
  return AnyInstruction(module, [](const Instruction& op) {
    return op.Is(Opcode::kSetDimensionSize) || op.Is(Opcode::kDynamicReshape) ||
           (!op.shape.is_plain() && op.shape.is_plain_or_bounded());
  });
}

Ties TiedDimensions(const Instruction& op) {
  Ties ties;
  if (IsElementwise(op.opcode) || op.Is(Opcode::kMap) || op.Is(Opcode::kReduce) ||
      op.Is(Opcode::kReduceWindow) || op.Is(Opcode::kSort) || op.Is(Opcode::kStochasticConvert)) {
    TieAlike(op, /*first=*/0, op.operand_count(), ties);
  } else if (op.Is(Opcode::kConcatenate)) {
    TieAlike(op, /*first=*/0, op.operand_count(), ties, op[attr::kDimensions][0]);
  } else if (op.Is(Opcode::kDot)) {
    const DotDimensions dot(op);
    TiePairs(0, dot.lhs.batch, 1, dot.rhs.batch, ties);
    TiePairs(0, dot.lhs.contracting, 1, dot.rhs.contracting, ties);
  } else if (op.Is(Opcode::kConvolution) && op.attributes.GetOr(attr::kFeatureGroupCount, 1) == 1) {
    const ConvolutionRoles& roles = op[attr::kDimLabels];
    TiePairs(0, {roles.input[1]}, 1, {roles.kernel[1]}, ties);
  } else if (op.Is(Opcode::kGather)) {
    const IndexedWindows windows(op);
    TiePairs(0, windows.operand_batching, 1, windows.indices_batching, ties);
  } else if (op.Is(Opcode::kScatter)) {
    TieScatter(op, ties);
  }
  return ties;
}

std::optional<ReshapedSize> SizeAfterReshape(const Instruction& reshape, int64_t dimension) {
  const IntSpan from = reshape.operand_shape(0).dimensions();
  const IntSpan to = reshape.shape.dimensions();
  // The stretch of result dimensions around this one that has no other bounded one.
  int64_t first = dimension;
  int64_t end = dimension + 1;
  while (first > 0 && !reshape.shape.is_bounded(first - 1)) --first;
  while (end < std::ssize(to) && !reshape.shape.is_bounded(end)) ++end;
  // Its ends move inward until they are also borders between dimensions of the operand.
  const auto operand_border = [&](int64_t border) -> std::optional<int64_t> {
    if (border == std::ssize(to)) return std::ssize(from);
    for (int64_t i = 0; i <= std::ssize(from); ++i) {
      if (Product(from.first(i)) == Product(to.first(border))) return i;
    }
    return std::nullopt;
  };
  while (first <= dimension && !operand_border(first)) ++first;
  while (end > dimension && !operand_border(end)) --end;
  if (first > dimension || end <= dimension) return std::nullopt;

  ReshapedSize size;
  for (int64_t i = *operand_border(first); i < *operand_border(end); ++i)
    size.operand_dimensions.push_back(i);
  for (int64_t i = first; i < end; ++i) {
    if (i != dimension) size.divisor *= std::max<int64_t>(to[i], 1);
  }
  return size;
}

DynamicDimensions DynamicDimensionsOf(const Shape& shape) {
  DynamicDimensions dynamic;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    for (int64_t dimension = 0; dimension < shape.leaf(leaf).rank(); ++dimension) {
      if (shape.leaf(leaf).is_bounded(dimension)) dynamic.push_back({leaf, dimension});
    }
  }
  return dynamic;
}

Literal Resized(const Literal& array, IntSpan sizes) {
  const IntList& old_sizes = array.shape().dimensions();
  if (IntSpan(old_sizes) == sizes) return array;
  IntList common;
  for (size_t i = 0; i < sizes.size(); ++i) common.push_back(std::min(sizes[i], old_sizes[i]));
  Literal resized(Shape::Array(array.type(), sizes));
  ForEachIndex(common, [&](const IntList& index) {
    resized.CopyElement(RowMajorOffset(index, sizes), array, RowMajorOffset(index, old_sizes));
  });
  return resized;
}

Leaves PadAndAppendSizes(absl::Span<const Literal> arrays, const Shape& bounds,
                         const DynamicDimensions& dynamic) {
  Leaves padded(arrays.begin(), arrays.end());
  for (const auto& [leaf, dimension] : dynamic) {
    padded[leaf] = Resized(padded[leaf], bounds.leaf(leaf).dimensions());
    padded.push_back(Literal::OfInt(ElementType::kS32, arrays[leaf].shape().dimension(dimension)));
  }
  return padded;
}

Leaves CropToAppendedSizes(absl::Span<const Literal> padded, const DynamicDimensions& dynamic) {
  const size_t count = padded.size() - dynamic.size();
  Leaves arrays(padded.begin(), padded.begin() + count);
  for (size_t i = 0; i < dynamic.size(); ++i) {
    const auto [leaf, dimension] = dynamic[i];
    IntList sizes = arrays[leaf].shape().dimensions();
    sizes[dimension] = std::clamp<int64_t>(padded[count + i].Int(0), 0, sizes[dimension]);
    arrays[leaf] = Resized(arrays[leaf], sizes);
  }
  return arrays;
}

PaddedEntry PaddedEntry::Of(const Module& module) {
  const EntryLayout layout = module.entry_layout();
  return {
      .arguments = DimensionsInHeader(module, kPaddedArguments, Shape::Tuple(layout.parameters)),
      .results = DimensionsInHeader(module, kPaddedResults, layout.result)};
}

void PaddedEntry::WriteTo(Module& module) const {
  module.attributes.Set({std::string(kPaddedArguments), DimensionsText(arguments)});
  module.attributes.Set({std::string(kPaddedResults), DimensionsText(results)});
}

}  // namespace hlov
