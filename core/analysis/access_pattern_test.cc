#include "hlov/core/analysis/access_pattern.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using Kind = AccessPattern::Kind;

// A module whose root is a fusion of `body`, which has x of s32[4,4] and the scalars i and j.
Module FusionOf(absl::string_view body) {
  return Parse(absl::StrCat(
      Combiner("sum", "s32", "add"),
      "fused { x = s32[4,4] parameter(0) i = s32[] parameter(1) j = s32[] parameter(2) ", body,
      R"(} ENTRY main {
        ROOT f = fusion(s32[4,4] parameter(0), s32[] parameter(1), s32[] parameter(2)), kind=kLoop, calls=fused
      })"));
}

AccessPattern PatternOfX(absl::string_view body) {
  return OperandAccessPatterns(*FusionOf(body).entry()->root(), /*leaf=*/0)[0];
}

bool CanOverwriteX(absl::string_view body) {
  return PatternOfX(body).ReadsOnlyWhatItWrites(Shape::Array(ElementType::kS32, {4, 4}));
}

AccessPattern Writes(int64_t offset, const IntList& strides) {
  return {.kind = Kind::kAffine, .strides = strides, .offset = offset, .width = 4};
}

TEST(AccessPatternTest, SaysWhereTheReaderOfEachElementWrites) {
  EXPECT_EQ(PatternOfX("ROOT r = negate(x)"), Writes(0, {16, 4}));
  EXPECT_EQ(PatternOfX("ROOT r = transpose(x), dimensions={1,0}"), Writes(0, {4, 16}));
  EXPECT_EQ(PatternOfX("ROOT r = reverse(x), dimensions={1}"), Writes(12, {16, -4}));
  EXPECT_EQ(PatternOfX("ROOT r = slice(x), slice={[1:4], [0:4]}"), Writes(-16, {16, 4}));
  EXPECT_EQ(PatternOfX("ROOT r = pad(x, i), padding=1_0_1x0_0"), Writes(16, {32, 4}));
  EXPECT_EQ(PatternOfX("ROOT r = s32[2,8] reshape(x)"), Writes(0, {16, 4}));
}

TEST(AccessPatternTest, GivesUpWhereAnElementHasSeveralReadersOrNoAffineOne) {
  for (const char* body : {
           "ROOT r = s32[2,4,4] broadcast(x), dimensions={1,2}",
           "ROOT r = concatenate(x, x), dimensions={0}",
           "ROOT r = reduce(x, i), dimensions={1}, to_apply=sum",
           "ROOT r = dynamic-slice(x, i, j), dynamic_slice_sizes={2,2}",
           "ROOT r = s32[2,8]{0,1} reshape(x)",
           "t = transpose(x), dimensions={1,0} ROOT r = add(t, x)",
       }) {
    EXPECT_EQ(PatternOfX(body).kind, Kind::kAnywhere) << body;
  }
}

TEST(AccessPatternTest, MovesThatCancelAllowWritingInPlace) {
  EXPECT_TRUE(
      CanOverwriteX("b = reverse(x), dimensions={0} ROOT r = reverse(not(b)), dimensions={0}"));
  EXPECT_TRUE(CanOverwriteX("ROOT r = s32[4,4]{0,1} transpose(x), dimensions={1,0}"));
  EXPECT_FALSE(CanOverwriteX("ROOT r = reverse(x), dimensions={0}"));
  EXPECT_FALSE(CanOverwriteX("ROOT r = s8[4,4] convert(x)"));
}

TEST(AccessPatternTest, ASingleIterationMayReadAnything) {
  EXPECT_TRUE(CanOverwriteX("ROOT r = reduce(x, i), dimensions={0,1}, to_apply=sum"));
}

TEST(AccessPatternTest, AnUpdateMayReadItsOwnWindowAndNoOther) {
  const auto updates_from = [](absl::string_view starts) {
    return absl::StrCat("part = dynamic-slice(x, ", starts, "), dynamic_slice_sizes={2,2} ",
                        "ROOT r = dynamic-update-slice(x, not(part), i, j)");
  };
  EXPECT_TRUE(CanOverwriteX(updates_from("i, j")));
  EXPECT_FALSE(CanOverwriteX(updates_from("j, i")));
  EXPECT_EQ(PatternOfX("ROOT r = dynamic-update-slice(x, s32[2,2] broadcast(i), i, j)").kind,
            Kind::kUnread);
}

TEST(AccessPatternTest, ConstantStartsAreClampedBeforeTheyAreCompared) {
  const auto updates_at = [](int start) {
    return absl::StrCat("part = slice(x), slice={[2:4], [0:4]} ",
                        "ROOT r = dynamic-update-slice(x, not(part), s32[] constant(", start,
                        "), j)");
  };
  EXPECT_TRUE(CanOverwriteX(updates_at(2)));
  EXPECT_TRUE(CanOverwriteX(updates_at(9)));
  EXPECT_FALSE(CanOverwriteX(updates_at(1)));
}

TEST(AccessPatternTest, TheReadsOfOtherOutputsCount) {
  EXPECT_TRUE(CanOverwriteX("ROOT r = tuple(not(x), negate(x))"));
  EXPECT_FALSE(CanOverwriteX("b = reverse(x), dimensions={0} ROOT r = tuple(not(x), b)"));
}

}  // namespace
}  // namespace hlov
