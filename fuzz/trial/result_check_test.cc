#include "hlov/fuzz/trial/result_check.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

ResultComparison Compare(const std::string& text, const Leaves& inputs, const Leaves& actual,
                         Leeway leeway) {
  const Module module = Parse(text);
  const Observation expected = OrDie(Observe(module, inputs, /*max_steps=*/100'000));
  return CompareResults(module, inputs, expected, {.results = actual}, leeway);
}

TEST(ResultCheckTest, EachElementHasItsOwnTolerance) {
  const auto differs = [](const char* actual, Leeway leeway) {
    return Compare("main { ROOT r = exponential(f32[4] parameter(0)) }",
                   Values({"f32[4] {1, -20, 100, nan}"}), Values({actual}), leeway)
        .difference.has_value();
  };
  EXPECT_FALSE(differs("f32[4] {2.718282, 2.0611537e-09, inf, nan}", Leeway::kRounding));
  EXPECT_TRUE(differs("f32[4] {2.718282, 2.0611537e-09, inf, nan}", Leeway::kNone));
  // The overflow and the NaN beside it excuse no small element.
  EXPECT_TRUE(differs("f32[4] {2.7182817, 2.0612e-09, inf, nan}", Leeway::kRounding));
  EXPECT_TRUE(differs("f32[4] {2.7182817, 2.0611537e-09, inf, 0}", Leeway::kRounding));
  EXPECT_FALSE(differs("f32[4] {2.7182817, 2.0611537e-09, inf, 0}", Leeway::kDrift));
}

TEST(ResultCheckTest, ATieExcusesOnlyTheElementsThatTie) {
  const auto compare = [](const char* values) {
    return Compare(R"(
      less { a = s32[] parameter(0) b = s32[] parameter(1) c = s32[] parameter(2) d = s32[] parameter(3)
        ROOT r = compare(a, b), direction=LT }
      ENTRY main { ROOT r = sort(s32[3] parameter(0), s32[3] parameter(1)), dimensions={0}, to_apply=less })",
                   Values({"s32[3] {1, 1, 2}", "s32[3] {7, 8, 9}"}),
                   Values({"s32[3] {1, 1, 2}", values}), Leeway::kNone);
  };
  const ResultComparison swapped = compare("s32[3] {8, 7, 9}");
  EXPECT_EQ(swapped.difference, std::nullopt);
  EXPECT_EQ(swapped.elements.compared, 4);
  EXPECT_EQ(swapped.elements.excused, 2);
  EXPECT_NE(compare("s32[3] {8, 7, 0}").difference, std::nullopt);
}

TEST(ResultCheckTest, AnInfiniteWeightOnPaddingExcusesOnlyItsOwnWindow) {
  const auto differs = [](const char* kernel, const char* actual) {
    return Compare(
               "main { ROOT r = convolution(f32[1,2,1] parameter(0), f32[2,1,2] parameter(1)), "
               "window={size=2 pad=1_0}, dim_labels=b0f_0io->b0f }",
               Values({"f32[1,2,1] {{{1}, {2}}}", kernel}), Values({actual}), Leeway::kRounding)
        .difference.has_value();
  };
  const char* infinite = "f32[2,1,2] {{{inf, 1}}, {{3, 4}}}";
  EXPECT_FALSE(differs(infinite, "f32[1,2,2] {{{nan, 4}, {inf, 9}}}"));
  EXPECT_TRUE(differs(infinite, "f32[1,2,2] {{{3, nan}, {inf, 9}}}"));
  EXPECT_TRUE(differs(infinite, "f32[1,2,2] {{{3, 4}, {nan, 9}}}"));
}

TEST(ResultCheckTest, EachDeviceIsJudged) {
  const auto differs = [](const char* actual) {
    return Compare(R"(HloModule m, replica_count=2
      sum { ROOT r = add(f32[] parameter(0), f32[] parameter(1)) }
      ENTRY main { total = f32[] all-reduce(f32[] parameter(0)), replica_groups={}, to_apply=sum ROOT r = exponential(total) })",
                   Values({"f32[2] {0.25, 0.75}"}), Values({actual}), Leeway::kRounding)
        .difference.has_value();
  };
  EXPECT_FALSE(differs("f32[2] {2.718282, 2.7182815}"));
  EXPECT_TRUE(differs("f32[2] {2.718282, 2.72}"));
}

}  // namespace
}  // namespace hlov
