#include "hlov/proofs/values/meanings/op_meanings.h"

#include <nlohmann/json.hpp>

#include "hlov/core/ir/backend_config.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/polynomials.h"

namespace hlov::formulas {
namespace {

using enum Opcode;

// A scalar beside arrays, as the bounds of a clamp may be, stands for every index.
Exprs OperandsAt(OpContext& context, CoordinateSpan index) {
  Exprs operands;
  for (int i = 0; i < context.op().operand_count(); ++i)
    operands.push_back(context.Read(i, index.first(context.op().operand_shape(i).rank())));
  return operands;
}

Expr ElementwiseElement(OpContext& context, CoordinateSpan index) {
  const Instruction& op = context.op();
  const Exprs operands = OperandsAt(context, index);
  const ElementType from = op.operands.back()->shape.type();
  const bool is_compare = op.Is(kCompare);
  // The total order tells the zeros apart, which real numbers do not.
  const bool sees_bits = is_compare && context.table().IsReal(from) && Comparison(op).total_order;
  if (is_compare && !IsComplex(from) && !sees_bits)
    return Compare(Comparison(op).direction, Comparison(op).total_order, operands[0], operands[1]);
  if (!is_compare && !op.Is(kReducePrecision)) return Apply(op.opcode, op.shape.type(), operands);

  Leaves scalars;
  for (const Expr operand : operands) {
    if (operand->value && operand->type == from) scalars.push_back(*operand->value);
  }
  if (scalars.size() == operands.size())
    return Constant(context.table(), EvaluateOneElement(op, scalars));
  return UninterpretedOp(absl::StrCat(op.op_name(), " ", op.attributes.Signature()),
                         op.shape.type(), operands);
}

Expr GatherElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  if (context.op().operand_shape(0).element_count() == 0) return nullptr;
  return meaning::MovedElement(context, context.op(), index);
}

Expr MapElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  const std::optional<Exprs> results =
      context.Call(/*first=*/0, /*count=*/1, OperandsAt(context, index));
  return results ? results->front() : nullptr;
}

Expr DimensionSizeElement(OpContext& context, int /*leaf*/, CoordinateSpan /*index*/) {
  const Instruction& op = context.op();
  return WholeNumber(context.table(), op.shape.type(),
                     op.operand_shape(0).dimension(op[attr::kDimensions][0]));
}

struct Meaning {
  Opcode opcode;
  Expr (*element)(OpContext& context, int leaf, CoordinateSpan index);
};

constexpr Meaning kMeanings[] = {
    {kBatchNormGrad, BatchNormElement},
    {kBatchNormInference, BatchNormElement},
    {kBatchNormTraining, BatchNormElement},
    {kCholesky, CholeskyElement},
    {kConvolution, ProductElement},
    // TreatmentOf lets no other custom call through.
    {kCustomCall, TopKElement},
    {kDot, ProductElement},
    {kGather, GatherElement},
    {kGetDimensionSize, DimensionSizeElement},
    {kMap, MapElement},
    {kReduce, ReductionElement},
    {kReduceWindow, ReductionElement},
    {kRng, RngElement},
    {kRngBitGenerator, RandomBitsElement},
    {kScatter, ScatterElement},
    {kSelectAndScatter, SelectAndScatterElement},
    {kSort, SortElement},
    {kStochasticConvert, StochasticConvertElement},
    {kTopK, TopKElement},
    {kTriangularSolve, TriangularSolveElement},
};

Expr UnmarkedElementOf(OpContext& context, int leaf, CoordinateSpan index) {
  const Instruction& op = context.op();
  if (IsElementwise(op.opcode)) return ElementwiseElement(context, index);
  if (op.Is(kIota))
    return FromIndex(context.table(), op.shape.type(), index[op[attr::kIotaDimension]]);
  if (op.Is(kBitcastConvert))
    return Reinterpret(context.Read(0, index), op.operand_shape(0).type(), op.shape.type());
  for (const Meaning& meaning : kMeanings) {
    if (op.Is(meaning.opcode)) return meaning.element(context, leaf, index);
  }
  return meaning::MovedElement(context, op, index);
}

// True if the algorithm only repeats a dot's own types, and those are so narrow that no back end
// would round them further.
bool AlgorithmSaysNothing(const Instruction& op) {
  if (!op.Is(kDot) || op.shape.type() != ElementType::kF32) return false;
  const ElementType type = op.operand_shape(0).type();
  return IsNarrowFloat(type) && op.operand_shape(1).type() == type &&
         op[attr::kAlgorithm] == absl::StrCat("dot_", Name(type), "_", Name(type), "_f32");
}

// The attributes that no formula spells out. A back end may act on them, so values that differ in
// them are not known to be equal. Real numbers have no precision to ask for.
std::string MarksOf(const Instruction& op, const FormulaTable& table) {
  std::string marks = backend_config::WithoutScheduling(op).empty() ? "" : op[attr::kBackendConfig];
  if (table.IsReal(op.shape.leaf(0).type())) return marks;
  if (!op.Is(kRngBitGenerator) && !AlgorithmSaysNothing(op)) marks += op[attr::kAlgorithm];
  if (const AttributeValue* precision = op.attributes.Find("operand_precision"))
    marks += AttributeText(*precision);
  return marks;
}

}  // namespace

Expr ElementOf(OpContext& context, int leaf, CoordinateSpan index) {
  const Expr element = UnmarkedElementOf(context, leaf, index);
  const std::string marks = MarksOf(context.op(), context.table());
  if (!element || marks.empty()) return element;
  return UninterpretedOp("marked " + marks, element->type, {element});
}

}  // namespace hlov::formulas
