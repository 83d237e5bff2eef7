// Shapes of batch norm, linear algebra and random numbers.

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {

absl::StatusOr<Shape> BatchNorm(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const int64_t feature = op.attributes.GetOr(attr::kFeatureIndex, /*absent=*/-1);
  HLOV_RETURN_IF_ERROR(CheckDimensions("feature_index", {feature}, operand.rank()));
  HLOV_REQUIRE(op.attributes.Find(attr::kEpsilon), "it needs an epsilon");
  const IntList features = {operand.dimension(feature)};
  for (int i = 1; i < op.operand_count(); ++i) {
    const bool is_output_gradient = op.Is(Opcode::kBatchNormGrad) && i == 4;
    const IntList& wanted = is_output_gradient ? operand.dimensions() : features;
    HLOV_REQUIRE(op.operand_shape(i).dimensions() == wanted, "operand ", i,
                 " must have the dimensions ", AttributeText(wanted));
  }
  if (op.Is(Opcode::kBatchNormInference)) return operand;
  // The statistics may be kept in another precision.
  const bool declares_type = op.shape.leaf_count() == 3 && IsFloat(op.shape.leaf(1).type());
  const ElementType statistics_type = declares_type ? op.shape.leaf(1).type() : operand.type();
  const Shape statistics = Shape::Array(statistics_type, features);
  return Shape::Tuple({operand, statistics, statistics});
}

absl::StatusOr<Shape> Triangular(const Instruction& op) {
  const Shape& a = op.operand_shape(0);
  HLOV_REQUIRE(a.rank() >= 2 && a.dimension(a.rank() - 2) == a.dimensions().back(),
               "operand 0 must hold square matrices");
  if (op.Is(Opcode::kCholesky)) return a;
  const Shape& b = op.operand_shape(1);
  HLOV_REQUIRE(b.type() == a.type() && b.rank() == a.rank(),
               "the operands must have one type and rank");
  // In a x = b there may be any number of columns, and in x a = b any number of rows.
  const int64_t rows = a.rank() - 2;
  const int64_t columns = a.rank() - 1;
  const int64_t free = op[attr::kLeftSide] ? columns : rows;
  IntList wanted = a.dimensions();
  wanted[free] = b.dimension(free);
  HLOV_REQUIRE(b.dimensions() == wanted, "operand 1 must have the dimensions ",
               AttributeText(wanted));
  return b;
}

absl::StatusOr<Shape> RandomBits(const Instruction& op) {
  const Shape& state = op.operand_shape(0);
  const std::string& algorithm = op[attr::kAlgorithm];
  HLOV_REQUIRE(
      algorithm == "rng_default" || algorithm == "rng_philox" || algorithm == "rng_three_fry",
      "algorithm must be rng_default, rng_philox or rng_three_fry");
  const auto state_has = [&](int64_t words) {
    return state.type() == ElementType::kU64 && state.dimensions() == IntList{words};
  };
  HLOV_REQUIRE(state_has(2) || (state_has(3) && !UsesThreefry(op)),
               "the state must be u64[2], or for Philox u64[3]");
  HLOV_REQUIRE(op.shape.tuple_size() == 2 && op.shape.element(1).is_array(),
               "the result must be the new state and an array");
  const ElementType type = op.shape.element(1).type();
  HLOV_REQUIRE(IsInteger(type) || IsFloat(type), "it cannot make ", Name(type));
  return Shape::Tuple({state, op.shape.element(1)});
}

absl::StatusOr<Shape> Rng(const Instruction& op) {
  HLOV_REQUIRE(op.shape.is_array() && !IsComplex(op.shape.type()),
               "the result must be an array of real numbers");
  HLOV_REQUIRE(op.attributes.Find(attr::kDistribution), "it needs a distribution");
  HLOV_REQUIRE(op[attr::kDistribution] == Distribution::kUniform || IsFloat(op.shape.type()),
               "rng_normal is only for floats");
  for (const Instruction* bound : op.operands) {
    HLOV_REQUIRE(bound->shape.Compatible(Shape::Scalar(op.shape.type())), bound->name, " must be ",
                 Name(op.shape.type()), "[]");
  }
  return op.shape;
}

absl::StatusOr<Shape> DimensionSize(const Instruction& op) {
  HLOV_REQUIRE(op[attr::kDimensions].size() == 1, "it needs exactly one dimension");
  HLOV_RETURN_IF_ERROR(
      CheckDimensions("dimensions", op[attr::kDimensions], op.operand_shape(0).rank()));
  return Shape::Scalar(ElementType::kS32);
}

absl::StatusOr<Shape> SetDimensionSize(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const Shape size, DimensionSize(op));
  HLOV_REQUIRE(op.operand_shape(1).Compatible(size), "the size must be an s32[]");
  return op.operand_shape(0);
}

absl::StatusOr<Shape> DynamicReshape(const Instruction& op) {
  HLOV_REQUIRE(op.shape.is_array() && op.operand_count() == 1 + op.shape.rank(),
               "it needs a size for each dimension of the result");
  for (int i = 1; i < op.operand_count(); ++i) {
    HLOV_REQUIRE(op.operand_shape(i).Compatible(Shape::Scalar(ElementType::kS32)), "operand ", i,
                 " must be an s32[]");
  }
  return op.shape.WithType(op.operand_shape(0).type());
}

absl::StatusOr<Shape> RngState(const Instruction& /*op*/) {
  return Shape::Array(ElementType::kU64, {2});
}

absl::StatusOr<Shape> StochasticConvert(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const Shape& random = op.operand_shape(1);
  HLOV_REQUIRE(IsFloat(operand.type()) && IsUnsigned(random.type()) &&
                   BitWidth(operand.type()) == BitWidth(random.type()) &&
                   operand.dimensions() == random.dimensions(),
               "it takes floats, and as many unsigned integers of their width");
  HLOV_REQUIRE(op.shape.is_array() && IsInteger(op.shape.type()),
               "the result must be an array of integers");
  return operand.WithType(op.shape.type());
}

}  // namespace hlov::shape_rules
