#include "hlov/passes/simplify/algebraic_rules.h"

namespace hlov {
namespace {

bool IsBroadcastOfScalar(const Instruction& op) {
  return op.Is(Opcode::kBroadcast) && op.operand_shape(0).rank() == 0;
}

// True for a scalar constant, or a broadcast of one, that has the bits of `number`.
bool IsSplatOf(const Instruction& op, double number) {
  const Instruction& value = IsBroadcastOfScalar(op) ? *op.operand(0) : op;
  return value.has_value() && value.shape.is_scalar() &&
         value.literals[0] == Literal::OfNumber(op.shape.type(), number);
}

// copy(x) -> x
Instruction* RemoveCopy(const Instruction& op, Builder&) {
  return op.Is(Opcode::kCopy) ? op.operand(0) : nullptr;
}

// constant({c, c, c}) -> broadcast(constant(c)), which fuses and takes no memory.
Instruction* SplatConstantToBroadcast(const Instruction& op, Builder& builder) {
  if (!op.has_value() || !op.shape.is_array() || op.shape.element_count() <= 1) return nullptr;
  const Literal& value = op.literals[0];
  if (!value.IsSplat()) return nullptr;
  return builder.Broadcast(builder.Constant(value.ScalarAt(0)), op.shape);
}

// convert(x) -> x, if x has that type already.
Instruction* RemoveConvertToSameType(const Instruction& op, Builder&) {
  if (!op.Is(Opcode::kConvert) || op.shape.type() != op.operand_shape(0).type()) return nullptr;
  return op.operand(0);
}

// The number that leaves a binary op's other operand as it is.
struct IdentityElement {
  Opcode opcode;
  double value;
  // Otherwise it is an identity only on the right.
  bool on_either_side = false;
};

constexpr IdentityElement kIdentityElements[] = {
    // Adding +0 would turn -0 into +0. For an integer, this is plain zero.
    {.opcode = Opcode::kAdd, .value = -0.0, .on_either_side = true},
    {.opcode = Opcode::kMultiply, .value = 1, .on_either_side = true},
    {.opcode = Opcode::kAnd, .value = -1, .on_either_side = true},
    {.opcode = Opcode::kOr, .value = 0, .on_either_side = true},
    {.opcode = Opcode::kXor, .value = 0, .on_either_side = true},
    {.opcode = Opcode::kSubtract, .value = 0},
    {.opcode = Opcode::kDivide, .value = 1},
    {.opcode = Opcode::kShiftLeft, .value = 0},
    {.opcode = Opcode::kShiftRightArithmetic, .value = 0},
    {.opcode = Opcode::kShiftRightLogical, .value = 0},
};

// add(x, -0) -> x, multiply(1, x) -> x, and so on.
Instruction* RemoveIdentityOperand(const Instruction& op, Builder&) {
  const ElementType type = op.shape.type();
  // A complex product with 1 turns an infinite part into NaN, and powers of two have no zero.
  if (IsComplex(type) || Info(type).specials == Specials::kPowersOfTwo) return nullptr;
  for (const IdentityElement& identity : kIdentityElements) {
    if (!op.Is(identity.opcode)) continue;
    const auto is_identity = [&](int operand) {
      return IsSplatOf(*op.operand(operand), identity.value);
    };
    if (is_identity(1)) return op.operand(0);
    if (identity.on_either_side && is_identity(0)) return op.operand(1);
  }
  return nullptr;
}

// select(true, x, y) -> x, and select(false, x, y) -> y
Instruction* FoldSelectOfConstant(const Instruction& op, Builder&) {
  if (!op.Is(Opcode::kSelect)) return nullptr;
  const Instruction& predicate = *op.operand(0);
  if (IsSplatOf(predicate, 1)) return op.operand(1);
  if (IsSplatOf(predicate, 0)) return op.operand(2);
  return nullptr;
}

// select(p, x, x) -> x
Instruction* FoldSelectOfEqualArms(const Instruction& op, Builder&) {
  if (!op.Is(Opcode::kSelect) || op.operand(1) != op.operand(2)) return nullptr;
  return op.operand(1);
}

// The scalar behind a select's predicate, if it has one.
Instruction* UniformPredicate(const Instruction& select) {
  Instruction* predicate = select.operand(0);
  if (IsBroadcastOfScalar(*predicate)) predicate = predicate->operand(0);
  return predicate->shape.is_scalar() ? predicate : nullptr;
}

// select(p, dynamic-update-slice(x, u, i), x) ->
//     dynamic-update-slice(x, select(p, u, dynamic-slice(x, i)), i)
// select(p, scatter(x, i, u), x) -> scatter(x, select(p, i, -1), u), which drops every window.
//
// The update can then stay in place, where the select would pass over the whole array.
Instruction* MoveSelectIntoUpdate(const Instruction& op, Builder& builder) {
  Instruction* predicate = op.Is(Opcode::kSelect) ? UniformPredicate(op) : nullptr;
  if (predicate == nullptr || !HasPlainShapes(op)) return nullptr;
  for (const int arm : {1, 2}) {
    const Instruction& update = *op.operand(arm);
    Instruction* old = op.operand(arm == 1 ? 2 : 1);
    const bool is_slice = update.Is(Opcode::kDynamicUpdateSlice);
    if ((!is_slice && !update.Is(Opcode::kScatter)) || update.operand(0) != old) continue;
    if (!HasPlainShapes(update)) continue;
    InstructionList operands = update.operands;
    Attributes attributes = update.attributes;
    const Shape& shape = update.operand_shape(1);
    Instruction* no_change = nullptr;
    if (is_slice) {
      InstructionList window = update.operands;
      window.erase(window.begin() + 1);
      no_change = builder.Op(Opcode::kDynamicSlice, window,
                             {{attr::kDynamicSliceSizes, shape.dimensions()}});
    } else {
      const bool only_writes =
          absl::c_all_of(update.callee()->instructions(), [](const Instruction* each) {
            return each->callees.empty() && Family(each->opcode) != OpFamily::kEffect;
          });
      if (!IsSigned(shape.type()) || IndexedWindows(update).started.empty() || !only_writes)
        continue;
      no_change = builder.Broadcast(builder.Scalar(shape.type(), -1), shape);
      attributes.Erase(attr::kUniqueIndices.name);
    }
    InstructionList choice = {builder.Broadcast(predicate, shape.WithType(ElementType::kPred)),
                              no_change, no_change};
    choice[arm] = update.operand(1);
    operands[1] = builder.Op(Opcode::kSelect, choice);
    return builder.Op(update.opcode, op.shape, operands, attributes, update.callees);
  }
  return nullptr;
}

// If all of the op's operands are broadcasts, and those of arrays agree in their dimensions: one of
// those, or else the last broadcast of a scalar.
const Instruction* CommonBroadcast(const Instruction& op) {
  const Instruction* common = nullptr;
  for (const Instruction* operand : op.operands) {
    if (!operand->Is(Opcode::kBroadcast)) return nullptr;
    if (common == nullptr || IsBroadcastOfScalar(*common)) {
      common = operand;
      continue;
    }
    if (IsBroadcastOfScalar(*operand)) continue;
    if ((*operand)[attr::kDimensions] != (*common)[attr::kDimensions]) return nullptr;
  }
  return common;
}

// f(broadcast(x), broadcast(y)) -> broadcast(f(x, y)), which computes fewer elements.
Instruction* SinkBroadcasts(const Instruction& op, Builder& builder) {
  const Instruction* common = CommonBroadcast(op);
  if (common == nullptr) return nullptr;
  const Shape& small_shape = common->operand_shape(0);
  InstructionList operands;
  for (const Instruction* broadcast : op.operands) {
    Instruction* source = broadcast->operand(0);
    if (source->shape.rank() < small_shape.rank()) source = builder.Broadcast(source, small_shape);
    operands.push_back(source);
  }
  Instruction* small_result =
      builder.Op(op.opcode, small_shape.WithType(op.shape.type()), operands, op.attributes);
  return builder.Broadcast(small_result, op.shape, (*common)[attr::kDimensions]);
}

// True for a movement op whose result is its first operand.
bool MovesNothing(const Instruction& op) {
  if (!op.shape.Compatible(op.operand_shape(0))) return false;
  switch (op.opcode) {
    case Opcode::kBroadcast:
    case Opcode::kTranspose: return absl::c_is_sorted(op[attr::kDimensions]);
    case Opcode::kReverse: return Product(Pick(op.shape.dimensions(), op[attr::kDimensions])) == 1;
    case Opcode::kPad:
      return absl::c_all_of(op[attr::kPadding],
                            [](const PaddingDimension& d) { return d == PaddingDimension{}; });
    case Opcode::kDynamicUpdateSlice: return op.operand_shape(1).element_count() == 0;
    case Opcode::kGather: return false;
    // These keep the order of elements, so one that keeps the shape keeps everything.
    case Opcode::kConcatenate:
    case Opcode::kDynamicSlice:
    case Opcode::kReshape:
    case Opcode::kSlice:
      return true;
      HLOV_CASES_BUT_MOVEMENT
      break;
  }
  HLOV_UNREACHABLE();
}

// A slice of everything, a pad by nothing, a transpose that keeps the order, and the like -> x
Instruction* RemoveNoOpMovement(const Instruction& op, Builder&) {
  return MovesNothing(op) ? op.operand(0) : nullptr;
}

// dynamic-update-slice(x, update, ...) -> update, if that is as large as x.
Instruction* FoldUpdateOfWholeArray(const Instruction& op, Builder&) {
  if (!op.Is(Opcode::kDynamicUpdateSlice) || !op.operand_shape(1).Compatible(op.shape)) {
    return nullptr;
  }
  return op.operand(1);
}

// slice(broadcast(scalar)) -> broadcast(scalar), and so for any op that only rearranges one array.
Instruction* FoldMovementOfSplat(const Instruction& op, Builder& builder) {
  const bool takes_elements_from_other_operands =
      op.Is(Opcode::kConcatenate) || op.Is(Opcode::kPad) || op.Is(Opcode::kDynamicUpdateSlice);
  const Instruction& input = *op.operand(0);
  if (takes_elements_from_other_operands || !IsBroadcastOfScalar(input)) return nullptr;
  return builder.Broadcast(input.operand(0), op.shape);
}

bool IsChain(const Instruction& op, Opcode outer, Opcode inner) {
  return op.Is(outer) && op.operand(0)->Is(inner);
}

// reshape(reshape(x)) -> reshape(x)
Instruction* MergeReshapes(const Instruction& op, Builder& builder) {
  if (!IsChain(op, Opcode::kReshape, Opcode::kReshape)) return nullptr;
  return builder.Reshape(op.operand(0)->operand(0), op.shape.dimensions());
}

// transpose(transpose(x)) -> transpose(x)
Instruction* MergeTransposes(const Instruction& op, Builder& builder) {
  if (!IsChain(op, Opcode::kTranspose, Opcode::kTranspose)) return nullptr;
  const Instruction& inner = *op.operand(0);
  const IntList permutation = Pick(inner[attr::kDimensions], op[attr::kDimensions]);
  return builder.Op(Opcode::kTranspose, inner.operands, {{attr::kDimensions, permutation}});
}

// broadcast(broadcast(x)) -> broadcast(x)
Instruction* MergeBroadcasts(const Instruction& op, Builder& builder) {
  if (!IsChain(op, Opcode::kBroadcast, Opcode::kBroadcast)) return nullptr;
  const Instruction& inner = *op.operand(0);
  const IntList dimensions = Pick(op[attr::kDimensions], inner[attr::kDimensions]);
  return builder.Broadcast(inner.operand(0), op.shape, dimensions);
}

// slice(concatenate(x, y)) -> slice(y), if it lies within that one operand.
Instruction* FoldSliceOfConcatenate(const Instruction& op, Builder& builder) {
  if (!IsChain(op, Opcode::kSlice, Opcode::kConcatenate)) return nullptr;
  const Instruction& concatenate = *op.operand(0);
  const int64_t dimension = concatenate[attr::kDimensions][0];
  SliceBounds bounds = op[attr::kSlice];
  // Relative to the start of `part`.
  SliceDimension& range = bounds[dimension];
  for (Instruction* part : concatenate.operands) {
    const int64_t size = part->shape.dimension(dimension);
    if (range.start >= 0 && range.limit <= size) {
      return builder.Op(Opcode::kSlice, {part}, {{attr::kSlice, bounds}});
    }
    range.start -= size;
    range.limit -= size;
  }
  return nullptr;
}

// One operand of a dot, and the attributes that describe it.
struct DotOperand {
  int number;
  DotDimensions::Side DotDimensions::* side;
  AttributeKey<IntList> batch;
  AttributeKey<IntList> contracting;
};

constexpr DotOperand kDotOperands[] = {
    {0, &DotDimensions::lhs, attr::kLhsBatchDims, attr::kLhsContractingDims},
    {1, &DotDimensions::rhs, attr::kRhsBatchDims, attr::kRhsContractingDims},
};

// dot(transpose(x), y) -> dot(x, y), with other dimension numbers. The free dimensions must keep
// their order, since it is their order in the result.
Instruction* FoldTransposeIntoDot(const Instruction& op, Builder& builder) {
  if (!op.Is(Opcode::kDot)) return nullptr;
  const DotDimensions dimensions(op);
  for (const DotOperand& operand : kDotOperands) {
    const Instruction& transpose = *op.operand(operand.number);
    if (!transpose.Is(Opcode::kTranspose)) continue;
    const DotDimensions::Side& side = dimensions.*operand.side;
    const IntList& permutation = transpose[attr::kDimensions];
    if (!absl::c_is_sorted(Pick(permutation, side.free))) continue;

    InstructionList operands = op.operands;
    operands[operand.number] = transpose.operand(0);
    Attributes attributes = op.attributes;
    attributes.Set({operand.batch, Pick(permutation, side.batch)});
    attributes.Set({operand.contracting, Pick(permutation, side.contracting)});
    return builder.Op(Opcode::kDot, op.shape, operands, attributes);
  }
  return nullptr;
}

constexpr AlgebraicRule kRules[] = {
    {"RemoveCopy", OpFamily::kStructure, RemoveCopy},
    {"SplatConstantToBroadcast", OpFamily::kStructure, SplatConstantToBroadcast},
    {"RemoveConvertToSameType", OpFamily::kElementwise, RemoveConvertToSameType},
    {"RemoveIdentityOperand", OpFamily::kElementwise, RemoveIdentityOperand},
    {"FoldSelectOfConstant", OpFamily::kElementwise, FoldSelectOfConstant},
    {"FoldSelectOfEqualArms", OpFamily::kElementwise, FoldSelectOfEqualArms},
    {"MoveSelectIntoUpdate", OpFamily::kElementwise, MoveSelectIntoUpdate},
    {"SinkBroadcasts", OpFamily::kElementwise, SinkBroadcasts},
    {"RemoveNoOpMovement", OpFamily::kMovement, RemoveNoOpMovement},
    {"FoldUpdateOfWholeArray", OpFamily::kMovement, FoldUpdateOfWholeArray},
    {"FoldMovementOfSplat", OpFamily::kMovement, FoldMovementOfSplat},
    {"MergeReshapes", OpFamily::kMovement, MergeReshapes},
    {"MergeTransposes", OpFamily::kMovement, MergeTransposes},
    {"MergeBroadcasts", OpFamily::kMovement, MergeBroadcasts},
    {"FoldSliceOfConcatenate", OpFamily::kMovement, FoldSliceOfConcatenate},
    {"FoldTransposeIntoDot", OpFamily::kArray, FoldTransposeIntoDot},
};

}  // namespace

absl::Span<const AlgebraicRule> AlgebraicRules() { return kRules; }

}  // namespace hlov
