#include "hlov/core/ir/shape.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using enum ElementType;
using testing::ElementsAre;

TEST(ShapeTest, NumbersTheLeavesOfNestedTuplesDepthFirst) {
  const Shape inner = Shape::Tuple({Shape::Token(), Shape::Array(kF32, {2, 3})});
  const Shape shape = Shape::Tuple({Shape::Scalar(kS8), Shape(), inner});
  EXPECT_EQ(shape.ToString(), "(s8[], (), (token[], f32[2,3]{1,0}))");
  EXPECT_EQ(shape.leaf_count(), 3);
  EXPECT_EQ(shape.byte_size(), 25);
  EXPECT_THAT(shape.PathToLeaf(2), ElementsAre(2, 1));
  EXPECT_EQ(shape.AtPath({2})->second, 1);
  EXPECT_EQ(shape.AtPath({1, 0}), std::nullopt);
}

TEST(ShapeTest, LayoutsGiveStridesAndDimensionsOfOneDoNotMatter) {
  const Shape shape = Shape::Array(kF32, {2, 1, 3});
  EXPECT_THAT(shape.WithLayout({0, 2, 1}).strides(), ElementsAre(1, 6, 2));
  EXPECT_TRUE(SameElementOrder(shape, shape.WithLayout({1, 2, 0})));
  EXPECT_FALSE(SameElementOrder(shape, shape.WithLayout({0, 1, 2})));
}

TEST(LiteralTest, GoesToAndFromMemoryInAnyLayout) {
  const Literal value = Values({"s8[2,3] {{1, 2, 3}, {4, 5, 6}}"})[0];
  const Shape columns = value.shape().WithLayout({0, 1});
  int8_t memory[6];
  value.ToMemory(columns, reinterpret_cast<std::byte*>(memory));
  EXPECT_THAT(memory, ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_EQ(Literal::FromMemory(columns, reinterpret_cast<std::byte*>(memory)), value);
}

TEST(LiteralTest, ACopyDoesNotSeeLaterWrites) {
  Literal value = Literal::OfInt(kS32, 1);
  const Literal copy = value;
  value.SetInt(0, 2);
  EXPECT_EQ(copy.Int(0), 1);
}

TEST(BuilderTest, InfersShapesAndKeepsTheFirstMisuse) {
  Module module;
  Builder builder(*module.AddComputation("main"));
  module.set_entry(&builder.computation());
  Instruction* x = builder.Parameter(Shape::Array(kF32, {2, 3}));
  module.entry()->set_root(builder.Compare(Direction::kLt, x, x));
  EXPECT_EQ(module.entry()->root()->shape, Shape::Array(kPred, {2, 3}));
  EXPECT_THAT(Verify(module), IsOk());

  builder.Op(Opcode::kAdd, {x, builder.Scalar(kS32, 1)});
  EXPECT_THAT(builder.status(), FailsWith("operand 1 is s32[], but must be f32[2,3]"));
  EXPECT_THAT(Verify(module), FailsWith("operand 1"));
}

}  // namespace
}  // namespace hlov
