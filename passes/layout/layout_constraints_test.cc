#include "hlov/passes/layout/layout_constraints.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using enum Strength;

class LayoutConstraintsTest : public testing::Test {
 protected:
  absl::Status Set(absl::string_view name, const IntList& layout, Strength strength) {
    Instruction& op = Named(module_, name);
    return constraints_.SetBuffer({&op, 0}, op.shape.WithLayout(layout), strength);
  }
  std::string LayoutOf(absl::string_view name) const {
    const IntList* layout = constraints_.LayoutAt({&Named(module_, name), 0});
    return layout ? AttributeText(*layout) : "free";
  }

  Module module_ = Parse(R"(main {
    a = s32[2,3] parameter(0)
    b = negate(a)
    c = negate(b)
    d = negate(c)
    e = negate(d)
    ROOT f = transpose(e), dimensions={1,0}
  })");
  LayoutConstraints constraints_{*module_.entry()};
};

TEST_F(LayoutConstraintsTest, APreferenceGivesWayToAnotherAndStaysAPreference) {
  ASSERT_THAT(Set("a", {0, 1}, kPreferred), IsOk());
  ASSERT_THAT(Set("a", {1, 0}, kPreferred), IsOk());
  EXPECT_EQ(LayoutOf("a"), "{1,0}");
  // This would be an error if the constraint had become mandatory.
  ASSERT_THAT(Set("a", {0, 1}, kMandatory), IsOk());
  ASSERT_THAT(Set("a", {1, 0}, kPreferred), IsOk());
  EXPECT_EQ(LayoutOf("a"), "{0,1}");
}

TEST_F(LayoutConstraintsTest, TwoMandatoryLayoutsAreAnErrorThatNamesBoth) {
  ASSERT_THAT(Set("b", {0, 1}, kMandatory), IsOk());
  EXPECT_THAT(Set("b", {0, 1}, kMandatory), IsOk());
  EXPECT_THAT(Set("b", {1, 0}, kMandatory),
              FailsWith("the buffer b must have both the layouts {0,1} and {1,0}"));
}

TEST_F(LayoutConstraintsTest, MandatoryConstraintsSpreadDepthFirst) {
  ASSERT_THAT(Set("a", {0, 1}, kMandatory), IsOk());
  ASSERT_THAT(Set("e", {1, 0}, kMandatory), IsOk());
  constraints_.Spread();
  EXPECT_EQ(LayoutOf("d"), "{0,1}");
}

TEST_F(LayoutConstraintsTest, PreferredConstraintsSpreadBreadthFirst) {
  ASSERT_THAT(Set("a", {0, 1}, kPreferred), IsOk());
  ASSERT_THAT(Set("e", {1, 0}, kPreferred), IsOk());
  constraints_.Spread();
  EXPECT_EQ(LayoutOf("b"), "{0,1}");
  EXPECT_EQ(LayoutOf("d"), "{1,0}");
}

TEST_F(LayoutConstraintsTest, OperandAndResultConstraintsReachTheirBuffers) {
  const Shape columns = Named(module_, "a").shape.WithLayout({0, 1});
  ASSERT_THAT(constraints_.SetOperand(Named(module_, "b"), {0, 0}, columns, kPreferred), IsOk());
  ASSERT_THAT(constraints_.SetResult(0, Named(module_, "f").shape.WithLayout({0, 1}), kPreferred),
              IsOk());
  constraints_.Spread();
  EXPECT_EQ(LayoutOf("a"), "{0,1}");
  EXPECT_EQ(LayoutOf("e"), "{1,0}");
}

TEST_F(LayoutConstraintsTest, FreeBuffersGetTheDefaultOneAtATimeAndEachChoiceSpreads) {
  constraints_.Spread();
  EXPECT_EQ(LayoutOf("a"), "free");
  constraints_.Complete();
  EXPECT_EQ(LayoutOf("a"), "{1,0}");
  EXPECT_EQ(LayoutOf("f"), "{0,1}");
}

}  // namespace
}  // namespace hlov
