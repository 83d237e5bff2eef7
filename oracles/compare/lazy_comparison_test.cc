#include "hlov/oracles/compare/lazy_comparison.h"

#include <absl/strings/substitute.h>

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

constexpr absl::string_view kOtherCombiners = R"(
  last { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = copy(b) }
  times { a = f16[] parameter(0) b = f16[] parameter(1) ROOT r = multiply(a, b) }
  at_least { a = f16[] parameter(0) b = f16[] parameter(1) ROOT r = compare(a, b), direction=GE }
  max_and_sum {
    a = f32[] parameter(0) b = f32[] parameter(1) c = f32[] parameter(2) d = f32[] parameter(3)
    ROOT r = tuple(maximum(a, c), add(b, d))
  }
)";

LazyComparison Rounding(absl::string_view before, absl::string_view after,
                        const std::vector<std::string>& inputs) {
  const Leaves arrays = Values(inputs);
  const auto module_of = [&](absl::string_view root) {
    return Parse(absl::StrCat(Combiner("sum", "f32", "add"), Combiner("minus", "f32", "subtract"),
                              kOtherCombiners, "ENTRY main { x = ", arrays[0].shape().ToString(),
                              " parameter(0) y = ", arrays[1].shape().ToString(),
                              " parameter(1) ROOT r = ", root, "}"));
  };
  return CompareLazily(module_of(before), module_of(after), Arguments(arrays),
                       {.strictness = Strictness::kRounding});
}

std::string Fault(const LazyComparison& comparison) {
  return comparison.difference ? comparison.difference->text : "none";
}

TEST(FloatPolicyTest, ExcusesAReciprocalButNotAWrongOne) {
  const char* divided = "divide(x, f32[] constant(17))";
  const LazyComparison right =
      Rounding(divided, "multiply(x, f32[] constant(0.05882354))", {"f32[] 3", "s32[] 0"});
  EXPECT_EQ(Fault(right), "none");
  EXPECT_EQ(right.compared, 1);
  EXPECT_NE(
      Fault(Rounding(divided, "multiply(x, f32[] constant(0.058825))", {"f32[] 3", "s32[] 0"})),
      "none");
}

TEST(FloatPolicyTest, RoundingThatAStepFunctionAmplifiesLeavesNothingToCompare) {
  const LazyComparison comparison =
      Rounding("floor(divide(x, f32[] constant(17)))",
               "floor(multiply(x, f32[] constant(0.05882352)))", {"f32[] 34", "s32[] 0"});
  EXPECT_EQ(Fault(comparison), "none");
  EXPECT_EQ(comparison.compared, 0);
  EXPECT_THAT(comparison.obstacle, FailsWith("no element had one right value"));
}

TEST(FloatPolicyTest, IntegersThatDependOnNoFloatMustBeExact) {
  EXPECT_EQ(Fault(Rounding("tuple(x, y)", "tuple(x, add(y, s32[] constant(1)))",
                           {"f32[] inf", "s32[] 1000000000"})),
            "output 1 is 1000000001, not 1000000000");
}

TEST(FloatPolicyTest, EachElementHasItsOwnTolerance) {
  EXPECT_THAT(
      Fault(Rounding("add(x, y)", "subtract(x, y)", {"f32[2] {1e9, 1e-9}", "f32[2] {1, 1e-10}"})),
      HasSubstr("at {1}"));
}

TEST(FloatPolicyTest, ASumThatCancelsHasTheErrorOfItsTerms) {
  EXPECT_EQ(Fault(Rounding("subtract(divide(x, f32[] constant(3)), y)",
                           "subtract(multiply(x, f32[] constant(0.33333334)), y)",
                           {"f32[] 3000.0002", "f32[] 1000"})),
            "none");
}

TEST(FloatPolicyTest, ASumBesideAMaximumMayBeReorderedButNotWrong) {
  const auto reduce = [](absl::string_view compared, absl::string_view summed) {
    return absl::Substitute(
        "reduce($0, $1, f32[] constant(-inf), f32[] constant(0)), dimensions={0}, "
        "to_apply=max_and_sum",
        compared, summed);
  };
  // The sum is exact from the left, and gives 0.099998474 from the right.
  const std::vector<std::string> inputs = {"f32[3] {1, 2, 3}", "f32[3] {64, -64, 0.1}"};
  const std::string original = reduce("x", "y");
  const LazyComparison reordered =
      Rounding(original, "tuple(f32[] constant(3), f32[] constant(0.099998474))", inputs);
  EXPECT_EQ(Fault(reordered), "none");
  EXPECT_EQ(reordered.compared, 2);
  EXPECT_THAT(Fault(Rounding(original, reduce("x", "f32[3] constant({64, -64, 0.101})"), inputs)),
              HasSubstr("output 1"));
  EXPECT_THAT(Fault(Rounding(original, reduce("f32[3] constant({1, 2, 3.00001})", "y"), inputs)),
              HasSubstr("output 0"));
}

TEST(FloatPolicyTest, AnOverflowedUpdateExcusesOnlyTheElementThatItHits) {
  const auto scatter = [](absl::string_view updates) {
    return absl::Substitute(
        "scatter(f32[2] constant({0, 0}), s32[3,1] constant({{0}, {0}, {1}}), $0), "
        "update_window_dims={}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
        "index_vector_dim=1, to_apply=last",
        updates);
  };
  const std::vector<std::string> inputs = {"f32[3] {1e30, 2, 3}", "f32[3] {1e30, 1, 1}"};
  const std::string original = scatter("multiply(x, y)");
  const LazyComparison other_winner =
      Rounding(original, scatter("f32[3] constant({2, inf, 3})"), inputs);
  EXPECT_EQ(Fault(other_winner), "none");
  EXPECT_EQ(other_winner.compared, 1);
  EXPECT_THAT(Fault(Rounding(original, scatter("f32[3] constant({inf, 2, 4})"), inputs)),
              HasSubstr("at {1} is 4, not 3"));
}

TEST(FloatPolicyTest, ScatteredFactorsAreExcusedOnlyIfSomeOrderOverflows) {
  // All three windows select element 2.
  const char* original =
      "select-and-scatter(x, y, f16[] constant(1)), window={size=3}, select=at_least, "
      "scatter=times";
  const char* peak = "f16[5] {0, 0, 9, 0, 0}";
  const char* with_nan = "f16[5] constant({1, 1, nan, 1, 1})";
  const LazyComparison overflows = Rounding(original, with_nan, {peak, "f16[3] {0, 320, 320}"});
  EXPECT_EQ(Fault(overflows), "none");
  EXPECT_EQ(overflows.compared, 4);
  EXPECT_THAT(Fault(Rounding(original, with_nan, {peak, "f16[3] {0, 250, 250}"})),
              HasSubstr("at {2}"));
}

TEST(FloatPolicyTest, ANanExcusesOnlyTheElementsThatItReaches) {
  EXPECT_THAT(
      Fault(Rounding("add(log(x), y)", "subtract(log(x), y)", {"f32[2] {-1, 1}", "f32[2] {1, 1}"})),
      HasSubstr("at {1} is -1, not 1"));
}

TEST(FloatPolicyTest, ANanMayBecomeANumberButANumberNoNan) {
  const char* whole = "log(multiply(x, y))";
  const char* split = "add(log(x), log(y))";
  EXPECT_EQ(Fault(Rounding(split, whole, {"f32[] -2", "f32[] -3"})), "none");
  EXPECT_THAT(Fault(Rounding(whole, split, {"f32[] -2", "f32[] -3"})), HasSubstr("nan, not 1.79"));
}

TEST(FloatPolicyTest, AGuardAgainstNanMustStay) {
  EXPECT_EQ(Fault(Rounding("select(is-finite(x), x, y)", "copy(x)", {"f32[] nan", "f32[] 0"})),
            "output 0 is nan, not 0");
}

TEST(FloatPolicyTest, AnOverflowElsewhereIsNoFault) {
  EXPECT_EQ(Fault(Rounding("multiply(x, divide(x, y))", "divide(multiply(x, x), y)",
                           {"f32[] 1e30", "f32[] 1e30"})),
            "none");
}

TEST(FloatPolicyTest, AnOverflowToSomethingElseIsNoAgreement) {
  const LazyComparison comparison =
      Rounding("abs(x)", "tanh(multiply(multiply(x, y), y))", {"f32[] -1", "f32[] 1e30"});
  EXPECT_EQ(comparison.vague, 1);
  EXPECT_EQ(comparison.compared, 0);
}

TEST(FloatPolicyTest, ASubnormalConstantHasTheErrorOfItsSpacing) {
  EXPECT_EQ(Fault(Rounding("multiply(multiply(x, f16[] constant(0.001)), f16[] constant(0.001))",
                           "multiply(x, f16[] constant(1e-6))", {"f16[] 1000", "f16[] 0"})),
            "none");
}

TEST(FloatPolicyTest, AMaskOfMinusInfinityBlindsNothing) {
  EXPECT_NE(Fault(Rounding("add(exponential(add(x, f32[] constant(-inf))), y)", "negate(y)",
                           {"f32[] 1", "f32[] 2"})),
            "none");
}

TEST(FloatPolicyTest, AReducerThatDependsOnTheOrderIsOpen) {
  const auto reduced = [](const char* operand, const char* reducer) {
    return absl::Substitute("reduce($0, y), dimensions={0}, to_apply=$1", operand, reducer);
  };
  const std::vector<std::string> inputs = {"f32[3] {1, 2, 4}", "f32[] 0"};
  EXPECT_EQ(Rounding(reduced("x", "minus"), reduced("negate(x)", "minus"), inputs).compared, 0);
  EXPECT_EQ(Fault(Rounding(reduced("x", "sum"), reduced("negate(x)", "sum"), inputs)),
            "output 0 is -7, not 7");
}

TEST(FloatPolicyTest, EffectsAreCompared) {
  EXPECT_THAT(
      Fault(Rounding("outfeed(x, after-all())", "outfeed(y, after-all())", {"f32[] 1", "f32[] 2"})),
      HasSubstr("in effect 0 (outfeed)"));
}

LazyComparison Drawn(const std::string& before, const std::string& after) {
  const Module original = Parse(before);
  return CompareLazily(original, Parse(after), Arguments(original, {}, /*seed=*/0, {}), {});
}

TEST(LazyComparisonTest, FindsASmallUpdateInAHugeArray) {
  const char* text = R"(main {
    x = s32[100000,100000] parameter(0)
    patch = s32[1,1] constant({{$0}})
    ROOT r = dynamic-update-slice(x, patch, s32[] constant(54321), s32[] constant(777))
  })";
  EXPECT_EQ(Fault(Drawn(absl::Substitute(text, 100), absl::Substitute(text, 101))),
            "output 0 at {54321,777} is 101, not 100");
}

TEST(LazyComparisonTest, FollowsAnElementThroughManyTripsOfALoop) {
  const auto looped = [](int64_t trips) {
    return Loop({"s32[4096,4096]", "s32[4096,4096]"}, "ROOT r = tuple(next, add(a, b), b)", trips) +
           R"(
      ENTRY main {
        one = s32[4096,4096] broadcast(s32[] constant(1)), dimensions={}
        loop = while(tuple(s32[] constant(0), one, one)), condition=test, body=body
        ROOT r = get-tuple-element(loop), index=1
      })";
  };
  EXPECT_THAT(Fault(Drawn(looped(20'000), looped(20'001))), HasSubstr("is 20002, not 20001"));
}

TEST(LazyComparisonTest, ReportsWhatItCouldNotCompute) {
  const char* text = R"(main { x = f32[] parameter(0)
    c = f32[] custom-call(x), custom_call_target="f"
    ROOT r = tuple(x, c) })";
  const LazyComparison comparison = Drawn(text, text);
  EXPECT_THAT(comparison.covered, testing::ElementsAre(true, false));
  EXPECT_THAT(comparison.blind_spot, FailsWith("custom-call"));
}

}  // namespace
}  // namespace hlov
