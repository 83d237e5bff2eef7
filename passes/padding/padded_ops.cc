#include "hlov/passes/padding/padded_ops.h"

#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/expand/expression.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

using enum Opcode;

constexpr ElementType kSizeType = ElementType::kS32;

bool IsStatic(const ArraySizes& sizes) {
  return absl::c_count(sizes, nullptr) == std::ssize(sizes);
}

ArraySizes PickSizes(const ArraySizes& sizes, IntSpan dimensions) {
  ArraySizes picked;
  for (const int64_t dimension : dimensions) picked.push_back(sizes[dimension]);
  return picked;
}

class OpPadder {
 public:
  OpPadder(Instruction& op, const Shape& declared, ValueSizes operand_sizes)
      : op_(op), declared_(declared), builder_(*op.parent), sizes_(std::move(operand_sizes)) {}

  absl::StatusOr<ValueSizes> Run() {
    JoinTiedSizes();
    HLOV_ASSIGN_OR_RETURN(const ArraySizes sizes, Pad());
    return ValueSizes(op_.shape.leaf_count(), sizes);
  }

 private:
  // ---- Sizes and masks.

  Expression Number(int64_t value) {
    return Expression(builder_.Constant(Literal::OfInt(kSizeType, value)));
  }

  Expression SizeOf(int operand, int64_t dimension) {
    Instruction* size = sizes_[operand][dimension];
    return size ? Expression(size) : Number(op_.operand_shape(operand).dimension(dimension));
  }

  Expression AtLeast(const Expression& value, int64_t least) {
    return value.Apply(kMaximum, Number(least));
  }

  Expression Coordinate(const Shape& shape, int64_t dimension) {
    return Expression::Iota(*op_.parent, Shape::Array(kSizeType, shape.dimensions()), dimension);
  }

  void JoinTiedSizes() {
    for (const std::vector<OperandDimension>& tie : TiedDimensions(op_)) {
      Instruction* least = nullptr;
      for (const auto& [operand, dimension] : tie) {
        Instruction* size = sizes_[operand][dimension];
        if (size && size != least) least = least ? builder_.Op(kMinimum, {least, size}) : size;
      }
      for (const auto& [operand, dimension] : tie) sizes_[operand][dimension] = least;
    }
  }

  // Fills an operand with this scalar, past its sizes in these dimensions.
  void Mask(int operand, IntSpan dimensions, Instruction* filler) {
    for (const int64_t dimension : dimensions) {
      if (!sizes_[operand][dimension]) continue;
      const Expression array(op_.operand(operand));
      const Expression is_live =
          Coordinate(array.shape(), dimension).Compare(Direction::kLt, SizeOf(operand, dimension));
      op_.operands[operand] =
          is_live.Select(array, Expression(filler).Broadcast(array.shape().dimensions())).op();
    }
  }

  Instruction* ZeroFor(int operand) {
    return builder_.Constant(Literal(Shape::Scalar(op_.operand_shape(operand).type())));
  }

  // With this many zeros more at the end of each dimension.
  Instruction* Extended(Instruction* array, IntSpan extra) {
    Padding padding;
    for (const int64_t high : extra) padding.push_back({.high = high});
    Instruction* zero = builder_.Constant(Literal(Shape::Scalar(array->shape.type())));
    return builder_.Op(kPad, {array, zero}, {{attr::kPadding, padding}});
  }

  // The array, and start indices that are zero but in one dimension.
  InstructionList WithStart(InstructionList arrays, int64_t dimension, const Expression& start) {
    const size_t first = arrays.size();
    arrays.resize(first + arrays[0]->shape.rank(), Number(0).op());
    arrays[first + dimension] = start.op();
    return arrays;
  }

  void BecomeCopyOf(Instruction* value) {
    op_.opcode = kCopy;
    op_.operands = {value};
    op_.attributes = {};
  }

  Expression WindowCount(const Expression& size, const WindowDimension& window) {
    const Expression dilated =
        AtLeast((size - Number(1)) * Number(window.base_dilation) + Number(1), 0);
    const int64_t span = (window.size - 1) * window.window_dilation + 1;
    const int64_t spare = window.pad_low + window.pad_high - span + window.stride;
    return AtLeast(dilated + Number(spare), 0) / Number(window.stride);
  }

  // ---- The ops.

  absl::StatusOr<ArraySizes> Pad() {
    if (IsElementwise(op_.opcode) || op_.Is(kMap) || op_.Is(kStochasticConvert)) {
      const auto has_fewer = [](const ArraySizes& a, const ArraySizes& b) {
        return a.size() < b.size();
      };
      return *absl::c_max_element(sizes_, has_fewer);
    }
    if (op_.Is(kBitcastConvert)) return PadBitcastConvert();
    if (op_.Is(kBroadcast)) return PadBroadcast();
    if (op_.Is(kConcatenate)) return PadConcatenate();
    if (op_.Is(kConvolution)) return PadConvolution();
    if (op_.Is(kDot)) return PadDot();
    if (op_.Is(kDynamicReshape))
      return Reshape(ArraySizes(op_.operands.begin() + 1, op_.operands.end()));
    if (op_.Is(kDynamicSlice)) return SizesOfWindow(op_[attr::kDynamicSliceSizes]);
    if (op_.Is(kDynamicUpdateSlice)) return PadUpdate();
    if (op_.Is(kGather)) return PadGather();
    if (op_.Is(kGetDimensionSize)) return PadGetSize();
    if (op_.Is(kPad)) return PadPad();
    if (op_.Is(kReduce)) return PadReduce();
    if (op_.Is(kReduceWindow)) return PadReduceWindow();
    if (op_.Is(kReshape)) return PadReshape();
    if (op_.Is(kReverse)) return PadReverse();
    if (op_.Is(kScatter)) return PadScatter();
    if (op_.Is(kSetDimensionSize)) return PadSetSize();
    if (op_.Is(kSlice)) return PadSlice();
    if (op_.Is(kSort)) return PadSort();
    if (op_.Is(kTranspose)) return PickSizes(sizes_[0], op_[attr::kDimensions]);
    // These work on each row of the last dimension by itself.
    const bool has_static_rows = !sizes_[0].empty() && !sizes_[0].back();
    if (has_static_rows && (op_.Is(kTopK) || (op_.Is(kFft) && op_[attr::kFftLength].size() == 1)))
      return sizes_[0];
    return Unsupported("hlov cannot compile this op for these dynamic sizes");
  }

  ArraySizes PadSetSize() {
    const int64_t dimension = op_[attr::kDimensions][0];
    ArraySizes sizes = sizes_[0];
    const Expression bound = Number(op_.shape.dimension(dimension));
    sizes[dimension] = builder_.Op(kClamp, {Number(0).op(), op_.operand(1), bound.op()});
    // This is how a program makes a dimension static again.
    const bool is_bound = op_.operand(1)->has_value() &&
                          op_.operand(1)->literals[0].Int(0) == op_.shape.dimension(dimension);
    if (is_bound) sizes[dimension] = nullptr;
    BecomeCopyOf(op_.operand(0));
    return sizes;
  }

  ArraySizes PadGetSize() {
    BecomeCopyOf(SizeOf(0, op_[attr::kDimensions][0]).op());
    return {};
  }

  // A cast between widths adds or takes away a last dimension.
  ArraySizes PadBitcastConvert() const {
    ArraySizes sizes = sizes_[0];
    sizes.resize(op_.shape.rank());
    return sizes;
  }

  ArraySizes PadBroadcast() const {
    ArraySizes sizes(op_.shape.rank());
    for (size_t i = 0; i < sizes_[0].size(); ++i) sizes[op_[attr::kDimensions][i]] = sizes_[0][i];
    return sizes;
  }

  // Each operand is written over the garbage of the one before.
  ArraySizes PadConcatenate() {
    const int64_t dimension = op_[attr::kDimensions][0];
    ArraySizes sizes = sizes_[0];
    const auto is_dynamic = [&](const ArraySizes& each) { return each[dimension] != nullptr; };
    if (absl::c_none_of(sizes_, is_dynamic)) return sizes;
    Instruction* whole = builder_.Broadcast(ZeroFor(0), op_.shape);
    Expression end = Number(0);
    for (int i = 0; i < op_.operand_count(); ++i) {
      whole = builder_.Op(kDynamicUpdateSlice, WithStart({whole, op_.operand(i)}, dimension, end));
      end = end + SizeOf(i, dimension);
    }
    sizes[dimension] = end.op();
    BecomeCopyOf(whole);
    return sizes;
  }

  absl::StatusOr<ArraySizes> PadConvolution() {
    const ConvolutionRoles& roles = op_[attr::kDimLabels];
    const bool has_groups = op_.attributes.GetOr(attr::kFeatureGroupCount, 1) != 1;
    const bool has_batch_groups = op_.attributes.GetOr(attr::kBatchGroupCount, 1) != 1;
    const bool splits_a_dynamic_size =
        (has_groups && (sizes_[0][roles.input[1]] || !IsStatic(sizes_[1]))) ||
        (has_batch_groups && (sizes_[0][roles.input[0]] || !IsStatic(sizes_[1])));
    if (splits_a_dynamic_size || !IsStatic(PickSizes(sizes_[1], IntSpan(roles.kernel).subspan(2))))
      return Unsupported(
          "hlov cannot compile a convolution with dynamic groups or a dynamic window");
    ArraySizes sizes(op_.shape.rank());
    sizes[roles.output[0]] = sizes_[0][roles.input[0]];
    sizes[roles.output[1]] = sizes_[1][roles.kernel[0]];
    for (size_t i = 2; i < roles.input.size(); ++i) {
      if (sizes_[0][roles.input[i]])
        sizes[roles.output[i]] =
            WindowCount(SizeOf(0, roles.input[i]), op_[attr::kWindow][i - 2]).op();
    }
    Mask(0, IntSpan(roles.input).subspan(1), ZeroFor(0));
    Mask(1, {roles.kernel[1]}, ZeroFor(1));
    return sizes;
  }

  ArraySizes PadDot() {
    const DotDimensions dot(op_);
    Mask(0, dot.lhs.contracting, ZeroFor(0));
    Mask(1, dot.rhs.contracting, ZeroFor(1));
    ArraySizes sizes = PickSizes(sizes_[0], Concat(dot.lhs.batch, dot.lhs.free));
    absl::c_copy(PickSizes(sizes_[1], dot.rhs.free), std::back_inserter(sizes));
    return sizes;
  }

  // A window that spans a bound has the operand's size there.
  ArraySizes SizesOfWindow(IntSpan window) const {
    ArraySizes sizes = sizes_[0];
    for (size_t i = 0; i < window.size(); ++i) {
      if (window[i] == 1 || window[i] != op_.operand_shape(0).dimension(i)) sizes[i] = nullptr;
    }
    return sizes;
  }

  ArraySizes PadGather() {
    const IndexedWindows windows(op_);
    const ArraySizes of_window = SizesOfWindow(windows.window_sizes);
    ArraySizes sizes(op_.shape.rank());
    for (size_t i = 0; i < windows.window.size(); ++i)
      sizes[windows.window[i]] = of_window[windows.operand_window[i]];
    for (size_t i = 0; i < windows.batch.size(); ++i)
      sizes[windows.batch[i]] = sizes_[1][windows.indices_batch[i]];
    return sizes;
  }

  // The windows past the size of the indices get a start that is out of bounds.
  absl::StatusOr<ArraySizes> PadScatter() {
    const IndexedWindows windows(op_);
    const int indices = VariadicCount(op_);
    for (size_t i = 0; i < windows.window.size(); ++i) {
      Instruction* size = sizes_.back()[windows.window[i]];
      if (size && size != sizes_[0][windows.operand_window[i]])
        return Unsupported("hlov cannot compile a scatter of windows with a dynamic size");
    }
    if (IsStatic(sizes_[indices])) return sizes_[0];
    if (windows.started.empty())
      return Unsupported("hlov cannot compile a dynamic scatter without starts");
    // No operand is so large that -1, or the largest u64, is inside it.
    const bool is_u64 = windows.indices.type() == ElementType::kU64;
    const ElementType wide = is_u64 ? ElementType::kU64 : ElementType::kS64;
    op_.operands[indices] = builder_.Convert(op_.operand(indices), wide);
    Mask(indices, windows.indices_batch, builder_.Constant(Literal::OfInt(wide, -1)));
    op_.attributes.Erase(attr::kIndicesAreSorted.name);
    op_.attributes.Erase(attr::kUniqueIndices.name);
    return sizes_[0];
  }

  // An update of dynamic size is written whole into a longer array, and taken only where it is
  // live.
  ArraySizes PadUpdate() {
    if (IsStatic(sizes_[1])) return sizes_[0];
    const Expression target(op_.operand(0));
    InstructionList operands = {Extended(target.op(), op_.operand_shape(1).dimensions()),
                                op_.operand(1)};
    std::optional<Expression> is_updated;
    for (int64_t i = 0; i < op_.shape.rank(); ++i) {
      const Expression size = SizeOf(1, i);
      const Expression start = ClampedStart(op_.operand(2 + i), AtLeast(SizeOf(0, i) - size, 0));
      const Expression coordinate = Coordinate(op_.shape, i);
      const Expression is_inside =
          coordinate.Compare(Direction::kGe, start)
              .Apply(kAnd, coordinate.Compare(Direction::kLt, start + size));
      is_updated = is_updated ? is_updated->Apply(kAnd, is_inside) : is_inside;
      operands.push_back(start.op());
    }
    const Expression updated(builder_.Op(kDynamicUpdateSlice, operands));
    BecomeCopyOf(is_updated->Select(updated.Crop(op_.shape.dimensions()), target).op());
    return sizes_[0];
  }

  Expression ClampedStart(Instruction* start, const Expression& most) {
    const ElementType wide = IsSigned(start->shape.type()) ? ElementType::kS64 : ElementType::kU64;
    const InstructionList operands = {Number(0).To(wide).op(), builder_.Convert(start, wide),
                                      most.To(wide).op()};
    return Expression(builder_.Op(kClamp, operands)).To(kSizeType);
  }

  ArraySizes PadPad() {
    ArraySizes sizes = sizes_[0];
    for (int64_t i = 0; i < op_.shape.rank(); ++i) {
      if (!sizes[i]) continue;
      const PaddingDimension& padding = op_[attr::kPadding][i];
      const Expression size(sizes[i]);
      const Expression gaps = AtLeast(size - Number(1), 0) * Number(padding.interior);
      sizes[i] = AtLeast(size + gaps + Number(padding.low + padding.high), 0).op();
    }
    Mask(0, Sequence(op_.shape.rank()), op_.operand(1));
    return sizes;
  }

  ArraySizes PadReduce() {
    const int count = VariadicCount(op_);
    const IntList& reduced = op_[attr::kDimensions];
    for (int i = 0; i < count; ++i) Mask(i, reduced, op_.operand(count + i));
    return PickSizes(sizes_[0], OtherDimensions(op_.operand_shape(0).rank(), reduced));
  }

  ArraySizes PadReduceWindow() {
    ArraySizes sizes = sizes_[0];
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i]) sizes[i] = WindowCount(Expression(sizes[i]), op_[attr::kWindow][i]).op();
    }
    const int count = VariadicCount(op_);
    for (int i = 0; i < count; ++i) Mask(i, Sequence(std::ssize(sizes)), op_.operand(count + i));
    return sizes;
  }

  absl::StatusOr<ArraySizes> PadReshape() {
    Instruction written = op_;
    written.shape = declared_;
    ArraySizes sizes(op_.shape.rank());
    for (const auto& [leaf, dimension] : DynamicDimensionsOf(declared_)) {
      const std::optional<ReshapedSize> size = SizeAfterReshape(written, dimension);
      if (!size) return Unsupported("nothing says how its size is split among its dimensions");
      Expression product = Number(1);
      for (const int64_t each : size->operand_dimensions) product = product * SizeOf(0, each);
      sizes[dimension] = (product / Number(size->divisor)).op();
    }
    if (IsStatic(sizes)) return Unsupported("its result does not say which size is dynamic");
    return Reshape(sizes);
  }

  // Garbage lies between the live elements unless only the first dimension is dynamic. So each
  // element is gathered: its place among the live ones gives its index in the operand.
  ArraySizes Reshape(ArraySizes sizes) {
    for (int64_t i = 0; i < op_.shape.rank(); ++i) {
      if (!declared_.is_bounded(i)) sizes[i] = nullptr;
    }
    const Shape& from = op_.operand_shape(0);
    const auto is_dense = [](const ArraySizes& each) {
      return each.empty() || IsStatic(ArraySizes(each.begin() + 1, each.end()));
    };
    const bool keeps_bound = from.element_count() == op_.shape.element_count();
    if (keeps_bound && ((is_dense(sizes) && is_dense(sizes_[0])) || from.element_count() == 0)) {
      BecomeCopyOf(builder_.Reshape(op_.operand(0), op_.shape.dimensions()));
      return sizes;
    }
    Expression place = Number(0).Broadcast(op_.shape.dimensions());
    for (int64_t i = 0; i < op_.shape.rank(); ++i) {
      const Expression size = sizes[i] ? Expression(sizes[i]) : Number(op_.shape.dimension(i));
      place = place * size + Coordinate(op_.shape, i);
    }
    Expression offset = Number(0).Broadcast(op_.shape.dimensions());
    for (int64_t i = from.rank() - 1; i >= 0; --i) {
      const Expression size = AtLeast(SizeOf(0, i), 1);
      offset = offset + place.Apply(kRemainder, size) *
                            Number(Product(IntSpan(from.dimensions()).subspan(i + 1)));
      place = place / size;
    }
    Instruction* flat = builder_.Reshape(op_.operand(0), {from.element_count()});
    BecomeCopyOf(builder_.Op(kGather, {flat, offset.op()},
                             {{attr::kOffsetDims, {}},
                              {attr::kCollapsedSliceDims, {0}},
                              {attr::kStartIndexMap, {0}},
                              {attr::kIndexVectorDim, op_.shape.rank()},
                              {attr::kSliceSizes, {1}}}));
    return sizes;
  }

  // The garbage comes first after a static reverse, so the rest is shifted down.
  ArraySizes PadReverse() {
    Instruction* reversed = builder_.Op(kReverse, op_.operands, op_.attributes);
    for (const int64_t dimension : op_[attr::kDimensions]) {
      if (!sizes_[0][dimension]) continue;
      IntList extra(op_.shape.rank());
      extra[dimension] = op_.shape.dimension(dimension);
      const Expression garbage = Number(extra[dimension]) - SizeOf(0, dimension);
      reversed =
          builder_.Op(kDynamicSlice, WithStart({Extended(reversed, extra)}, dimension, garbage),
                      {{attr::kDynamicSliceSizes, op_.shape.dimensions()}});
    }
    BecomeCopyOf(reversed);
    return sizes_[0];
  }

  ArraySizes PadSlice() {
    ArraySizes sizes(op_.shape.rank());
    for (const auto& [leaf, dimension] : DynamicDimensionsOf(declared_)) {
      const SliceDimension& slice = op_[attr::kSlice][dimension];
      const Expression limit = SizeOf(0, dimension).Apply(kMinimum, Number(slice.limit));
      const Expression length = AtLeast(limit - Number(slice.start), 0);
      sizes[dimension] = ((length + Number(slice.stride - 1)) / Number(slice.stride)).op();
    }
    return sizes;
  }

  // A further key sends the garbage to the end.
  ArraySizes PadSort() {
    const int64_t dimension = op_[attr::kDimensions][0];
    if (!sizes_[0][dimension]) return sizes_[0];
    Builder order(*op_.parent->module().AddComputation("live_first"));
    InstructionList elements;
    for (const Instruction* parameter : op_.callee()->parameters())
      elements.push_back(order.Parameter(parameter->shape));
    const Expression left_is_live(order.Parameter(Shape::Scalar(ElementType::kPred)));
    const Expression right_is_live(order.Parameter(Shape::Scalar(ElementType::kPred)));
    const Expression is_less(Inline(order, *op_.callee(), elements));
    order.computation().set_root(
        left_is_live.Apply(kAnd, right_is_live.Apply(kNot) | is_less).op());

    InstructionList operands = op_.operands;
    operands.push_back(Coordinate(op_.operand_shape(0), dimension)
                           .Compare(Direction::kLt, SizeOf(0, dimension))
                           .op());
    Instruction* sorted = builder_.Op(kSort, operands, op_.attributes, {&order.computation()});
    for (int i = 0; i < op_.operand_count(); ++i) op_.operands[i] = builder_.Element(sorted, i);
    op_.opcode = op_.shape.is_tuple() ? kTuple : kCopy;
    op_.attributes = {};
    op_.callees.clear();
    return sizes_[0];
  }

  Instruction& op_;
  const Shape& declared_;
  Builder builder_;
  // By operand.
  ValueSizes sizes_;
};

}  // namespace

absl::StatusOr<ValueSizes> PadOp(Instruction& op, const Shape& declared, ValueSizes operand_sizes) {
  return OpPadder(op, declared, std::move(operand_sizes)).Run();
}

}  // namespace hlov
