#include "hlov/core/ir/shape_inference.h"

#include "hlov/core/ir/limits.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules.h"

namespace hlov {
namespace shape_rules {

absl::Status CheckDimensions(absl::string_view what, IntSpan dimensions, int64_t rank) {
  for (size_t i = 0; i < dimensions.size(); ++i) {
    HLOV_REQUIRE(dimensions[i] >= 0 && dimensions[i] < rank, what, " names dimension ",
                 dimensions[i], ", but the rank is ", rank);
    HLOV_REQUIRE(!Contains(dimensions.first(i), dimensions[i]), what, " names dimension ",
                 dimensions[i], " twice");
  }
  return absl::OkStatus();
}

absl::Status CheckSignature(const Computation& callee, absl::Span<const Shape> parameters,
                            const Shape& result) {
  HLOV_REQUIRE(callee.parameters().size() == parameters.size(), callee.name(), " takes ",
               callee.parameters().size(), " parameters, but is given ", parameters.size());
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    HLOV_REQUIRE(callee.parameter(i)->shape.Compatible(parameters[i]), "parameter ", i, " of ",
                 callee.name(), " is ", callee.parameter(i)->shape.ToStringWithoutLayouts(),
                 ", but is given ", parameters[i].ToStringWithoutLayouts());
  }
  HLOV_REQUIRE(callee.root()->shape.Compatible(result), callee.name(), " returns ",
               callee.root()->shape.ToStringWithoutLayouts(), ", but must return ",
               result.ToStringWithoutLayouts());
  return absl::OkStatus();
}

absl::Status CheckCombiner(const Computation& callee, absl::Span<const ElementType> types) {
  std::vector<Shape> parameters;
  for (size_t i = 0; i < 2 * types.size(); ++i) {
    parameters.push_back(Shape::Scalar(types[i % types.size()]));
  }
  return CheckSignature(callee, parameters, ArraysOf(types, {}));
}

Shape ArraysOf(absl::Span<const ElementType> types, IntSpan dimensions) {
  std::vector<Shape> arrays;
  for (const ElementType type : types) arrays.push_back(Shape::Array(type, dimensions));
  return arrays.size() == 1 ? arrays[0] : Shape::Tuple(std::move(arrays));
}

absl::StatusOr<std::vector<ElementType>> ParallelOperands(const Instruction& op, int first,
                                                          int count) {
  HLOV_REQUIRE(count > 0, "it has too few operands");
  std::vector<ElementType> types;
  for (int i = first; i < first + count; ++i) {
    HLOV_REQUIRE(op.operand_shape(i).dimensions() == op.operand_shape(first).dimensions(),
                 "operands ", first, " and ", i, " have different dimensions");
    types.push_back(op.operand_shape(i).type());
  }
  return types;
}

int64_t Saturate(__int128 size) {
  return static_cast<int64_t>(std::clamp<__int128>(size, -1, kMaxElements + 1));
}

namespace {

absl::Status CheckComparison(const Instruction& op) {
  HLOV_REQUIRE(absl::c_linear_search(kDirectionNames, op[attr::kDirection]),
               "direction must be EQ, NE, LT, LE, GT or GE");
  const ElementType type = op.operand_shape(0).type();
  const std::string& given = op[attr::kComparisonType];
  const char* usual = IsInexact(type) ? "FLOAT" : IsSigned(type) ? "SIGNED" : "UNSIGNED";
  HLOV_REQUIRE(given.empty() || given == usual || (given == "TOTALORDER" && IsFloat(type)),
               "type=", given, " does not apply to ", Name(type));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Shape> Elementwise(const Instruction& op) {
  const bool ternary = op.operand_count() == 3;
  const Shape& shape = op.operand_shape(ternary ? 1 : 0);
  for (int i = 0; i < op.operand_count(); ++i) {
    const bool is_predicate = op.Is(Opcode::kSelect) && i == 0;
    const bool may_be_scalar = is_predicate || (op.Is(Opcode::kClamp) && i != 1);
    const Shape wanted = is_predicate ? shape.WithType(ElementType::kPred) : shape;
    const Shape& given = op.operand_shape(i);
    HLOV_REQUIRE(given.Compatible(wanted) ||
                     (may_be_scalar && given.Compatible(Shape::Scalar(wanted.type()))),
                 "operand ", i, " is ", given.ToStringWithoutLayouts(), ", but must be ",
                 wanted.ToStringWithoutLayouts());
  }
  switch (op.opcode) {
    case Opcode::kAbs:
    case Opcode::kReal:
    case Opcode::kImag: return shape.WithType(ComponentType(shape.type()));
    case Opcode::kCompare:
      HLOV_RETURN_IF_ERROR(CheckComparison(op));
      return shape.WithType(ElementType::kPred);
    case Opcode::kIsFinite: return shape.WithType(ElementType::kPred);
    case Opcode::kComplex:
      HLOV_REQUIRE(!IsNarrowFloat(shape.type()), "the parts must be f32 or f64");
      return shape.WithType(shape.type() == ElementType::kF32 ? ElementType::kC64
                                                              : ElementType::kC128);
    case Opcode::kConvert:
      HLOV_REQUIRE(op.shape.is_array(), "the result must be an array");
      return shape.WithType(op.shape.type());
    case Opcode::kReducePrecision:
      HLOV_REQUIRE(
          op[attr::kExponentBits] >= 1 && op.attributes.GetOr(attr::kMantissaBits, -1) >= 0,
          "it needs exponent_bits of 1 or more and mantissa_bits of 0 or more");
      return shape;
    default: return shape;
  }
}

}  // namespace shape_rules

namespace {

using shape_rules::CheckSignature;

std::vector<Shape> OperandShapes(const Instruction& op) {
  std::vector<Shape> shapes;
  shapes.reserve(op.operands.size());
  for (const Instruction* operand : op.operands) shapes.push_back(operand->shape);
  return shapes;
}

absl::Status CheckToken(const Instruction& op, int operand) {
  HLOV_REQUIRE(op.operand_shape(operand).is_token(), "operand ", operand, " must be a token");
  return absl::OkStatus();
}

absl::StatusOr<Shape> Structure(const Instruction& op) {
  switch (op.opcode) {
    case Opcode::kAddDependency:
      HLOV_RETURN_IF_ERROR(CheckToken(op, 1));
      return op.operand_shape(0);
    case Opcode::kAfterAll: return Shape::Token();
    case Opcode::kCopy:
    case Opcode::kOptBarrier: return op.operand_shape(0);
    case Opcode::kGetTupleElement: {
      const Shape& tuple = op.operand_shape(0);
      const int64_t index = op.attributes.GetOr(attr::kIndex, -1);
      HLOV_REQUIRE(tuple.is_tuple(), "the operand is ", tuple.ToString(), ", not a tuple");
      HLOV_REQUIRE(index >= 0 && index < tuple.element_size(), "it needs an index below ",
                   tuple.element_size());
      return tuple.element(index);
    }
    case Opcode::kTuple: return Shape::Tuple(OperandShapes(op));
    case Opcode::kConstant:
      HLOV_REQUIRE(!op.has_value() || absl::c_equal(op.literals, op.shape.leaves(),
                                                    [](const Literal& value, const Shape& leaf) {
                                                      return value.shape().Compatible(leaf);
                                                    }),
                   "the value has another shape");
      return op.shape;
    default: return op.shape;
  }
}

absl::StatusOr<Shape> Conditional(const Instruction& op) {
  const auto branches = std::ssize(op.callees);
  HLOV_REQUIRE(branches > 0 && op.operand_count() == branches + 1,
               "it needs a selector and one operand for each of its ", branches, " branches");
  const Shape& selector = op.operand_shape(0);
  HLOV_REQUIRE(selector.Compatible(Shape::Scalar(ElementType::kS32)) ||
                   (selector.Compatible(Shape::Scalar(ElementType::kPred)) && branches == 2),
               "the selector must be s32[], or pred[] with two branches");
  const Shape& result = op.callee()->root()->shape;
  for (int64_t i = 0; i < branches; ++i) {
    HLOV_RETURN_IF_ERROR(CheckSignature(*op.callees[i], {op.operand_shape(i + 1)}, result));
  }
  return result;
}

absl::StatusOr<Shape> Control(const Instruction& op) {
  if (op.Is(Opcode::kConditional)) return Conditional(op);
  if (op.Is(Opcode::kWhile)) {
    const Shape& state = op.operand_shape(0);
    HLOV_RETURN_IF_ERROR(
        CheckSignature(*op.condition(), {state}, Shape::Scalar(ElementType::kPred)));
    HLOV_RETURN_IF_ERROR(CheckSignature(*op.body(), {state}, state));
    return state;
  }
  const Shape& result = op.callee()->root()->shape;
  HLOV_RETURN_IF_ERROR(CheckSignature(*op.callee(), OperandShapes(op), result));
  return result;
}

absl::StatusOr<Shape> Effect(const Instruction& op) {
  const auto in_flight = [](const Shape& data) {
    return Shape::Tuple({data, Shape::Scalar(ElementType::kU32), Shape::Token()});
  };
  const auto is_in_flight = [&](const Shape& shape) {
    return shape.element_size() == 3 && shape.Compatible(in_flight(shape.element(0)));
  };
  switch (op.opcode) {
    case Opcode::kInfeed:
    case Opcode::kRecv:
      HLOV_RETURN_IF_ERROR(CheckToken(op, 0));
      HLOV_REQUIRE(op.shape.element_size() > 0,
                   "the result must be a tuple that starts with the data");
      return op.Is(Opcode::kRecv) ? in_flight(op.shape.element(0))
                                  : Shape::Tuple({op.shape.element(0), Shape::Token()});
    case Opcode::kOutfeed:
      HLOV_RETURN_IF_ERROR(CheckToken(op, 1));
      HLOV_REQUIRE(OutfeedShape(op).Compatible(op.operand_shape(0)),
                   "outfeed_shape is not the shape of the operand");
      return Shape::Token();
    case Opcode::kSend:
      HLOV_RETURN_IF_ERROR(CheckToken(op, 1));
      return in_flight(op.operand_shape(0));
    case Opcode::kSendDone:
    case Opcode::kRecvDone:
      HLOV_REQUIRE(is_in_flight(op.operand_shape(0)), "the operand must be (data, u32[], token[])");
      return op.Is(Opcode::kSendDone)
                 ? Shape::Token()
                 : Shape::Tuple({op.operand_shape(0).element(0), Shape::Token()});
    case Opcode::kRng:
    case Opcode::kRngState: return shape_rules::Composite(op);
    case Opcode::kPartitionId:
    case Opcode::kReplicaId: return Shape::Scalar(ElementType::kU32);
    case Opcode::kAllReduce:
    case Opcode::kCollectiveBroadcast:
      for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
        const Shape given = Shape::Tuple(OperandShapes(op));
        HLOV_REQUIRE(given.leaf_count() == op.shape.leaf_count() &&
                         given.leaf(leaf).dimensions() == op.shape.leaf(leaf).dimensions(),
                     "the result must have the operands' dimensions");
      }
      return op.shape;
    case Opcode::kCustomCall:
      if (const auto* layouts = op.attributes.Find(attr::kOperandLayoutConstraints)) {
        HLOV_REQUIRE(Shape::Tuple(*layouts).Compatible(Shape::Tuple(OperandShapes(op))),
                     "operand_layout_constraints are not the shapes of the operands");
      }
      return op.shape;
    default: return op.shape;
  }
}

absl::Status CheckAgainstTable(const Instruction& op) {
  const OpInfo& info = Info(op.opcode);
  HLOV_REQUIRE(info.operand_count == kVariadic || info.operand_count == op.operand_count(),
               "it takes ", info.operand_count, " operands, but has ", op.operand_count());
  HLOV_REQUIRE(info.callee_count == kVariadic || info.callee_count == std::ssize(op.callees),
               "it calls ", info.callee_count, " computations, but names ", op.callees.size());
  if (info.operand_kinds == kAnything) return absl::OkStatus();
  HLOV_REQUIRE(info.operand_count == 0 || op.operand_count() > 0, "it has no operand");
  for (int i = 0; i < op.operand_count(); ++i) {
    const Shape& shape = op.operand_shape(i);
    HLOV_REQUIRE(shape.is_array() &&
                     (Accepts(op.opcode, shape.type()) || Info(shape.type()).kind == kForeignKind),
                 "operand ", i, " cannot be ", shape.ToStringWithoutLayouts());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Shape> InferShape(const Instruction& instruction) {
  HLOV_RETURN_IF_ERROR(CheckAgainstTable(instruction));
  switch (Family(instruction.opcode)) {
    case OpFamily::kElementwise: return shape_rules::Elementwise(instruction);
    case OpFamily::kMovement: return shape_rules::Movement(instruction);
    case OpFamily::kArray: return shape_rules::Array(instruction);
    case OpFamily::kStructure: return Structure(instruction);
    case OpFamily::kControl: return Control(instruction);
    case OpFamily::kEffect: return Effect(instruction);
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov
