#include "hlov/passes/expand/op_expander.h"

#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

constexpr int64_t kLargeResult = 1024;

Instruction* ExpandTopK(const Instruction& op, Builder& builder) {
  const Shape& input = op.operand_shape(0);
  Builder order(*op.parent->module().AddComputation("topk_order"));
  Instruction* lhs = order.Parameter(Shape::Scalar(input.type()));
  Instruction* rhs = order.Parameter(Shape::Scalar(input.type()));
  order.Parameter(Shape::Scalar(ElementType::kS32));
  order.Parameter(Shape::Scalar(ElementType::kS32));
  Instruction* before = order.Compare(
      op.attributes.GetOr(attr::kLargest, true) ? Direction::kGt : Direction::kLt, lhs, rhs);
  if (IsFloat(input.type()))
    before->attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  order.computation().set_root(before);

  const int64_t last = input.rank() - 1;
  Instruction* places = builder.Op(Opcode::kIota, input.WithType(ElementType::kS32), {},
                                   {{attr::kIotaDimension, last}});
  Instruction* sorted =
      builder.Op(Opcode::kSort, {op.operand(0), places},
                 {{attr::kDimensions, {last}}, {attr::kIsStable, true}}, {&order.computation()});
  InstructionList results;
  for (const int i : {0, 1})
    results.push_back(builder.Slice(builder.Element(sorted, i), IntList(input.rank()),
                                    op.shape.leaf(0).dimensions()));
  return builder.Tuple(std::move(results));
}

Instruction* ExpandScatter(const Instruction& op, Builder& builder) {
  if (op.shape.is_tuple()) return nullptr;
  const IndexedWindows windows(op);
  const Instruction& indices = *op.operand(1);
  const bool repeated = indices.Is(Opcode::kBroadcast) && indices.operand_shape(0).rank() == 0;
  const Instruction& values = repeated ? *indices.operand(0) : indices;
  if (!values.has_value() || op.shape.element_count() == 0 ||
      Product(Pick(op.operand_shape(2).dimensions(), windows.batch)) != 1) {
    return nullptr;
  }
  IntList start(op.shape.rank());
  for (int64_t entry = 0; entry < std::ssize(windows.started); ++entry) {
    const int64_t d = windows.started[entry];
    start[d] = values.literals[0].Int(repeated ? 0 : entry);
    if (start[d] < 0 || start[d] > op.shape.dimension(d) - windows.window_sizes[d])
      return op.operand(0);
  }
  InstructionList operands = {op.operand(0), builder.Reshape(op.operand(2), windows.window_sizes)};
  if (op.callee()->root() != op.callee()->parameter(1)) {
    operands[1] = builder.Op(
        Opcode::kMap, {builder.Slice(op.operand(0), start, windows.window_sizes), operands[1]},
        {{attr::kDimensions, Sequence(op.shape.rank())}}, op.callees);
  }
  for (const int64_t coordinate : start)
    operands.push_back(builder.Constant(Literal::OfInt(ElementType::kS64, coordinate)));
  return builder.Op(Opcode::kDynamicUpdateSlice, operands);
}

Instruction* ExpandCollective(const Instruction& op, Builder& builder) {
  const std::optional<SingleDeviceResult> result = ResultOnSingleDevice(op);
  if (!result) return nullptr;
  InstructionList leaves;
  for (Instruction* operand : op.operands) {
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
      leaves.push_back(builder.Leaf(operand, leaf));
  }
  leaves.resize(op.shape.leaf_count());
  for (int leaf = 0; leaf < op.shape.leaf_count() && result == SingleDeviceResult::kZeros; ++leaf) {
    const Shape& shape = op.shape.leaf(leaf);
    if (shape.is_array())
      leaves[leaf] =
          builder.Broadcast(builder.Constant(Literal(Shape::Scalar(shape.type()))), shape);
  }
  return builder.Assemble(op.shape, leaves);
}

Instruction* WidenProduct(const Instruction& op, Builder& builder) {
  if (AccumulatorType(op.shape.type()) != ElementType::kF32 ||
      op.shape.element_count() < kLargeResult ||
      (op.shape.type() == ElementType::kF32 && !IsNarrowFloat(op.operand_shape(0).type()) &&
       !IsNarrowFloat(op.operand_shape(1).type()))) {
    return nullptr;
  }
  InstructionList operands;
  for (Instruction* operand : op.operands)
    operands.push_back(builder.Convert(operand, ElementType::kF32));
  return builder.Convert(
      builder.Op(op.opcode, op.shape.WithType(ElementType::kF32), operands, op.attributes),
      op.shape.type());
}

// The code for one element of a concatenate looks at every operand, so a wide one is written in
// pieces.
Instruction* SplitConcatenate(const Instruction& op, Builder& builder) {
  constexpr int kMaxOperands = 64;
  constexpr int kOperandsPerPiece = 4;
  if (op.operand_count() <= kMaxOperands) return nullptr;
  const int64_t dimension = op[attr::kDimensions][0];
  Instruction* zero = builder.Scalar(ElementType::kS64, 0);
  Instruction* whole =
      builder.Broadcast(builder.Constant(Literal(Shape::Scalar(op.shape.type()))), op.shape);
  int64_t start = 0;
  for (int first = 0; first < op.operand_count(); first += kOperandsPerPiece) {
    const auto some = absl::MakeConstSpan(op.operands).subspan(first, kOperandsPerPiece);
    Instruction* piece =
        builder.Op(Opcode::kConcatenate, {some.begin(), some.end()}, op.attributes);
    InstructionList operands = {whole, piece};
    operands.resize(2 + op.shape.rank(), zero);
    operands[2 + dimension] = builder.Constant(Literal::OfInt(ElementType::kS64, start));
    whole = builder.Op(Opcode::kDynamicUpdateSlice, operands);
    start += piece->shape.dimension(dimension);
  }
  return whole;
}

Instruction* WidenSum(const Instruction& op, Builder& builder) {
  const int count = VariadicCount(op);
  Builder adder(*op.parent->module().AddComputation("add_f32"));
  for (int i = 0; i < 2 * count; ++i)
    adder.Parameter(Shape::Scalar(AccumulatorType(op.shape.leaf(i % count).type())));
  const Computation& reducer = adder.computation();
  InstructionList totals;
  std::vector<Shape> wide_shapes;
  for (int i = 0; i < count; ++i) {
    totals.push_back(adder.Op(Opcode::kAdd, {reducer.parameter(i), reducer.parameter(count + i)}));
    wide_shapes.push_back(op.shape.leaf(i).WithType(totals.back()->shape.type()));
  }
  adder.computation().set_root(count == 1 ? totals[0] : adder.Tuple(totals));

  InstructionList operands;
  for (Instruction* operand : op.operands)
    operands.push_back(builder.Convert(operand, AccumulatorType(operand->shape.type())));
  const Shape wide_shape = count == 1 ? wide_shapes[0] : Shape::Tuple(wide_shapes);
  Instruction* sum =
      builder.Op(op.opcode, wide_shape, operands, op.attributes, {&adder.computation()});
  InstructionList results;
  for (int i = 0; i < count; ++i)
    results.push_back(builder.Convert(builder.Leaf(sum, i), op.shape.leaf(i).type()));
  return builder.Assemble(op.shape, results);
}

}  // namespace

bool ExpandOps(Module& module, const std::function<bool(const Instruction&)>& is_library_call) {
  bool changed = false;
  for (Computation* computation : module.PostOrder()) changed |= ExpandRngs(*computation);
  const Effects effects(module);
  changed |= Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!HasPlainShapes(op)) return nullptr;
    if (IsCollective(op.opcode)) return ExpandCollective(op, builder);
    if (IsShardingMarker(op)) return op.operand(0);
    if (IsNarrowSum(op) && !effects.In(op)) return WidenSum(op, builder);
    if (effects.In(op) || (is_library_call && is_library_call(op))) return nullptr;
    switch (op.opcode) {
      case Opcode::kBatchNormGrad:
      case Opcode::kBatchNormInference:
      case Opcode::kBatchNormTraining: return ExpandBatchNorm(op, builder);
      case Opcode::kCholesky: return ExpandCholesky(op, builder);
      case Opcode::kGetDimensionSize:
        return builder.Constant(Literal::OfInt(
            ElementType::kS32, op.operand_shape(0).dimension(op[attr::kDimensions][0])));
      case Opcode::kRngBitGenerator: return ExpandRandomBits(op, builder);
      case Opcode::kStochasticConvert: return ExpandStochasticConvert(op, builder);
      case Opcode::kTriangularSolve: return ExpandTriangularSolve(op, builder);
      case Opcode::kConcatenate: return SplitConcatenate(op, builder);
      case Opcode::kConvolution:
      case Opcode::kDot: return WidenProduct(op, builder);
      case Opcode::kScatter: return ExpandScatter(op, builder);
      case Opcode::kCustomCall: return IsTopKCall(op) ? ExpandTopK(op, builder) : nullptr;
      case Opcode::kTopK: return ExpandTopK(op, builder);
      default: return nullptr;
    }
  });
  return changed;
}

}  // namespace hlov
