#include "hlov/passes/simplify/algebraic_simplifier.h"

#include <cmath>

#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// The scalar that `op` repeats, if it is a broadcast of one.
Instruction* Repeated(const Instruction& op) {
  return op.Is(Opcode::kBroadcast) && op.operand_shape(0).rank() == 0 ? op.operand(0) : nullptr;
}

// True if every element has the bits of `number`.
bool IsAll(const Instruction& op, double number) {
  const Instruction& value = Repeated(op) ? *Repeated(op) : op;
  return value.has_value() && value.shape.is_scalar() &&
         value.literals[0] == Literal::OfNumber(op.shape.type(), number);
}

Instruction* WithoutIdentity(const Instruction& op) {
  const ElementType type = op.shape.type();
  const auto other_than = [&](double identity, bool commutes) -> Instruction* {
    if (IsAll(*op.operand(1), identity)) return op.operand(0);
    return commutes && IsAll(*op.operand(0), identity) ? op.operand(1) : nullptr;
  };
  // A type without a zero has no number that stands for it.
  if ((IsComplex(type) || Info(type).specials == Specials::kPowersOfTwo) && !op.Is(Opcode::kSelect))
    return nullptr;
  switch (op.opcode) {
    // Adding +0 would turn -0 into +0.
    case Opcode::kAdd: return other_than(IsFloat(type) ? -0.0 : 0, /*commutes=*/true);
    case Opcode::kOr:
    case Opcode::kXor: return other_than(0, /*commutes=*/true);
    case Opcode::kAnd: return other_than(-1, /*commutes=*/true);
    case Opcode::kMultiply: return other_than(1, /*commutes=*/true);
    case Opcode::kDivide: return other_than(1, /*commutes=*/false);
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
    case Opcode::kSubtract: return other_than(0, /*commutes=*/false);
    case Opcode::kSelect:
      if (IsAll(*op.operand(0), 1) || op.operand(1) == op.operand(2)) return op.operand(1);
      return IsAll(*op.operand(0), 0) ? op.operand(2) : nullptr;
    default: return nullptr;
  }
}

// An elementwise op on equal broadcasts can be done before the broadcast, on fewer elements.
Instruction* BeforeBroadcast(const Instruction& op, Builder& builder) {
  const Instruction* widest = nullptr;
  for (const Instruction* operand : op.operands) {
    if (!operand->Is(Opcode::kBroadcast)) return nullptr;
    if (widest && !Repeated(*widest) && !Repeated(*operand) &&
        (*operand)[attr::kDimensions] != (*widest)[attr::kDimensions])
      return nullptr;
    if (!widest || Repeated(*widest)) widest = operand;
  }
  const Shape& small = widest->operand_shape(0);
  InstructionList operands;
  for (const Instruction* operand : op.operands) {
    operands.push_back(Repeated(*operand) && small.rank() > 0
                           ? builder.Broadcast(operand->operand(0), small)
                           : operand->operand(0));
  }
  Instruction* narrow =
      builder.Op(op.opcode, small.WithType(op.shape.type()), operands, op.attributes);
  return builder.Broadcast(narrow, op.shape, (*widest)[attr::kDimensions]);
}

bool MovesNothing(const Instruction& op) {
  if (!op.shape.Compatible(op.operand_shape(0))) return false;
  const IntList& dimensions = op[attr::kDimensions];
  switch (op.opcode) {
    case Opcode::kBroadcast:
    case Opcode::kTranspose: return absl::c_is_sorted(dimensions);
    case Opcode::kReverse: return Product(Pick(op.shape.dimensions(), dimensions)) == 1;
    case Opcode::kPad:
      return absl::c_all_of(op[attr::kPadding],
                            [](const PaddingDimension& d) { return d == PaddingDimension{}; });
    case Opcode::kDynamicUpdateSlice: return op.operand_shape(1).element_count() == 0;
    case Opcode::kGather: return false;
    default: return true;
  }
}

Instruction* SliceOfConcatenate(const Instruction& slice, Builder& builder) {
  const Instruction& whole = *slice.operand(0);
  const int64_t dimension = whole[attr::kDimensions][0];
  SliceBounds bounds = slice[attr::kSlice];
  SliceDimension& along = bounds[dimension];
  for (Instruction* part : whole.operands) {
    const int64_t size = part->shape.dimension(dimension);
    if (along.start >= 0 && along.limit <= size)
      return builder.Op(Opcode::kSlice, {part}, {{attr::kSlice, bounds}});
    along.start -= size;
    along.limit -= size;
  }
  return nullptr;
}

Instruction* SimplifyMovement(const Instruction& op, Builder& builder) {
  Instruction& input = *op.operand(0);
  const IntList& dimensions = op[attr::kDimensions];
  if (MovesNothing(op)) return &input;
  if (op.Is(Opcode::kDynamicUpdateSlice))
    return op.operand_shape(1).Compatible(op.shape) ? op.operand(1) : nullptr;
  if (op.Is(Opcode::kConcatenate) || op.Is(Opcode::kPad)) return nullptr;
  if (Repeated(input)) return builder.Broadcast(Repeated(input), op.shape);
  if (op.Is(Opcode::kReshape) && input.Is(Opcode::kReshape))
    return builder.Reshape(input.operand(0), op.shape.dimensions());
  if (op.Is(Opcode::kSlice) && input.Is(Opcode::kConcatenate))
    return SliceOfConcatenate(op, builder);
  if (op.Is(Opcode::kTranspose) && input.Is(Opcode::kTranspose)) {
    return builder.Op(Opcode::kTranspose, input.operands,
                      {{attr::kDimensions, Pick(input[attr::kDimensions], dimensions)}});
  }
  if (op.Is(Opcode::kBroadcast) && input.Is(Opcode::kBroadcast)) {
    return builder.Broadcast(input.operand(0), op.shape,
                             Pick(dimensions, input[attr::kDimensions]));
  }
  return nullptr;
}

// A dot can read a transposed operand as it was, if its free dimensions keep their order.
Instruction* FoldTransposeIntoDot(const Instruction& dot, Builder& builder) {
  const DotDimensions d(dot);
  for (const int i : {0, 1}) {
    const Instruction& transpose = *dot.operand(i);
    const DotDimensions::Side& side = i == 0 ? d.lhs : d.rhs;
    const IntList& permutation = transpose[attr::kDimensions];
    if (!transpose.Is(Opcode::kTranspose) || !absl::c_is_sorted(Pick(permutation, side.free)))
      continue;
    InstructionList operands = dot.operands;
    operands[i] = transpose.operand(0);
    Attributes attributes = dot.attributes;
    attributes.Set(
        {i == 0 ? attr::kLhsBatchDims : attr::kRhsBatchDims, Pick(permutation, side.batch)});
    attributes.Set({i == 0 ? attr::kLhsContractingDims : attr::kRhsContractingDims,
                    Pick(permutation, side.contracting)});
    return builder.Op(Opcode::kDot, dot.shape, operands, attributes);
  }
  return nullptr;
}

Instruction* Simplify(Instruction& op, Builder& builder) {
  const auto plain = [](const Instruction* each) { return each->shape.is_plain(); };
  if (!plain(&op) || !absl::c_all_of(op.operands, plain)) return nullptr;
  if (op.Is(Opcode::kCopy) || (op.Is(Opcode::kConvert) && op.shape.Compatible(op.operand_shape(0))))
    return op.operand(0);
  if (op.has_value() && op.shape.is_array() && op.shape.element_count() > 1 &&
      op.literals[0].IsSplat()) {
    return builder.Broadcast(builder.Constant(op.literals[0].ScalarAt(0)), op.shape);
  }
  if (op.Is(Opcode::kDot)) return FoldTransposeIntoDot(op, builder);
  if (Family(op.opcode) == OpFamily::kMovement) return SimplifyMovement(op, builder);
  if (!IsElementwise(op.opcode)) return nullptr;
  Instruction* operand = WithoutIdentity(op);
  return operand ? operand : BeforeBroadcast(op, builder);
}

}  // namespace

bool SimplifyAlgebra(Module& module) {
  // A rule sees the results of earlier ones only as operands, so a few sweeps finish what one
  // began.
  constexpr int kMaxSweeps = 4;
  int sweeps = 0;
  while (sweeps < kMaxSweeps && Rewrite(module, Simplify)) ++sweeps;
  return sweeps > 0;
}

}  // namespace hlov
