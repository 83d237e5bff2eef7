// Expansions into ops that only move or sort elements.
#include "hlov/passes/expand/expansions.h"

namespace hlov {
namespace {

// The code for one element of a concatenate tests for each operand, so its cost grows with their
// number. Past this many, it is written in pieces of a few operands.
constexpr int kMaxConcatenateOperands = 64;
constexpr int kOperandsPerPiece = 4;

Instruction* Zeros(Builder& builder, const Shape& shape) {
  Instruction* zero = builder.Constant(Literal(Shape::Scalar(shape.type())));
  return builder.Broadcast(zero, shape);
}

Instruction* IndexConstant(Builder& builder, int64_t index) {
  return builder.Constant(Literal::OfInt(ElementType::kS64, index));
}

// Compares the values of two (value, index) pairs. A stable sort does the rest: of equal values,
// the lower index comes first.
Computation* AddTopKComparator(const Instruction& top_k) {
  const ElementType type = top_k.operand_shape(0).type();
  Builder builder(*top_k.parent->module().AddComputation("topk_order"));
  Instruction* lhs = builder.Parameter(Shape::Scalar(type));
  Instruction* rhs = builder.Parameter(Shape::Scalar(type));
  builder.Parameter(Shape::Scalar(ElementType::kS32));
  builder.Parameter(Shape::Scalar(ElementType::kS32));
  const bool largest = top_k.attributes.GetOr(attr::kLargest, /*absent=*/true);
  Instruction* comes_first = builder.Compare(largest ? Direction::kGt : Direction::kLt, lhs, rhs);
  if (IsFloat(type)) {
    comes_first->attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  }
  builder.computation().set_root(comes_first);
  return &builder.computation();
}

// Where a scatter's one window starts in its operand, if the indices are constant.
std::optional<IntList> ConstantWindowStart(const Instruction& scatter,
                                           const IndexedWindows& windows) {
  const Instruction& indices = *scatter.operand(1);
  const bool is_splat = indices.Is(Opcode::kBroadcast) && indices.operand_shape(0).rank() == 0;
  const Instruction& constant = is_splat ? *indices.operand(0) : indices;
  if (!constant.has_value()) return std::nullopt;
  IntList start(scatter.shape.rank());
  for (int64_t entry = 0; entry < std::ssize(windows.started); ++entry) {
    start[windows.started[entry]] = constant.literals[0].Int(is_splat ? 0 : entry);
  }
  return start;
}

bool IsWindowInBounds(IntSpan start, const IndexedWindows& windows) {
  return absl::c_all_of(windows.started, [&](int64_t d) {
    return start[d] >= 0 && start[d] <= windows.operand.dimension(d) - windows.window_sizes[d];
  });
}

}  // namespace

Instruction* ExpandDimensionSize(const Instruction& op, Builder& builder) {
  const int64_t size = op.operand_shape(0).dimension(op[attr::kDimensions][0]);
  return builder.Constant(Literal::OfInt(ElementType::kS32, size));
}

// Sorts the values along with their indices, and keeps the first k of each.
Instruction* ExpandTopK(const Instruction& op, Builder& builder) {
  const Shape& input = op.operand_shape(0);
  const int64_t last_dimension = input.rank() - 1;
  Computation* comparator = AddTopKComparator(op);
  Instruction* indices = builder.Op(Opcode::kIota, input.WithType(ElementType::kS32),
                                    /*operands=*/{}, {{attr::kIotaDimension, last_dimension}});
  Instruction* sorted =
      builder.Op(Opcode::kSort, {op.operand(0), indices},
                 {{attr::kDimensions, {last_dimension}}, {attr::kIsStable, true}}, {comparator});
  const IntList origin(input.rank());
  const IntList& sizes = op.shape.leaf(0).dimensions();
  Instruction* top_values = builder.Slice(builder.Element(sorted, 0), origin, sizes);
  Instruction* top_indices = builder.Slice(builder.Element(sorted, 1), origin, sizes);
  return builder.Tuple({top_values, top_indices});
}

Instruction* ExpandScatterOfOneWindow(const Instruction& op, Builder& builder) {
  if (op.shape.is_tuple() || op.shape.element_count() == 0) return nullptr;
  Instruction* target = op.operand(0);
  Instruction* updates = op.operand(2);
  const IndexedWindows windows(op);
  const int64_t window_count = Product(Pick(updates->shape.dimensions(), windows.batch));
  if (window_count != 1) return nullptr;
  const std::optional<IntList> start = ConstantWindowStart(op, windows);
  if (!start) return nullptr;
  // A scatter skips such a window, where a dynamic-update-slice would clamp it.
  if (!IsWindowInBounds(*start, windows)) return target;

  if (!absl::c_is_sorted(windows.window))
    updates = builder.Op(Opcode::kTranspose, {updates},
                         {{attr::kDimensions, Concat(windows.batch, windows.window)}});
  Instruction* window = builder.Reshape(updates, windows.window_sizes);
  const bool overwrites = op.callee()->root() == op.callee()->parameter(1);
  if (!overwrites) {
    Instruction* old_window = builder.Slice(target, *start, windows.window_sizes);
    window = builder.Op(Opcode::kMap, {old_window, window},
                        {{attr::kDimensions, Sequence(op.shape.rank())}}, op.callees);
  }
  InstructionList operands = {target, window};
  for (const int64_t coordinate : *start) operands.push_back(IndexConstant(builder, coordinate));
  return builder.Op(Opcode::kDynamicUpdateSlice, operands);
}

// Writes one piece after another into an array of zeros.
Instruction* SplitWideConcatenate(const Instruction& op, Builder& builder) {
  if (op.operand_count() <= kMaxConcatenateOperands) return nullptr;
  const int64_t dimension = op[attr::kDimensions][0];
  InstructionList start(op.shape.rank(), IndexConstant(builder, 0));
  Instruction* whole = Zeros(builder, op.shape);
  int64_t offset = 0;
  for (int first = 0; first < op.operand_count(); first += kOperandsPerPiece) {
    const auto parts = absl::MakeConstSpan(op.operands).subspan(first, kOperandsPerPiece);
    Instruction* piece =
        builder.Op(Opcode::kConcatenate, {parts.begin(), parts.end()}, op.attributes);
    start[dimension] = IndexConstant(builder, offset);
    InstructionList operands = {whole, piece};
    absl::c_copy(start, std::back_inserter(operands));
    whole = builder.Op(Opcode::kDynamicUpdateSlice, operands);
    offset += piece->shape.dimension(dimension);
  }
  return whole;
}

}  // namespace hlov
