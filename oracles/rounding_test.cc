#include "hlov/oracles/rounding.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

std::optional<std::string> BeyondRounding(absl::string_view before, absl::string_view after,
                                          const std::vector<std::string>& inputs) {
  constexpr int64_t kMaxSteps = 1000;
  const auto module_of = [](absl::string_view root) {
    return Parse(
        absl::StrCat("main { x = f32[] parameter(0) n = s32[] parameter(1) ROOT r = ", root, "}"));
  };
  const Module original = module_of(before);
  const Module changed = module_of(after);
  const Leaves input = Values(inputs);
  const Observation expected = OrDie(Observe(original, input, kMaxSteps));
  const Observation actual = OrDie(Observe(changed, input, kMaxSteps));
  EXPECT_NE(FindDifference(expected, actual), std::nullopt);
  return FindDifferenceBeyondRounding(original, changed, input, expected, actual, kMaxSteps);
}

TEST(RoundingTest, ExcusesAReciprocalButNotAWrongOne) {
  const char* divided = "divide(x, f32[] constant(17))";
  EXPECT_EQ(
      BeyondRounding(divided, "multiply(x, f32[] constant(0.05882354))", {"f32[] 3", "s32[] 0"}),
      std::nullopt);
  EXPECT_NE(BeyondRounding(divided, "multiply(x, f32[] constant(0.0625))", {"f32[] 3", "s32[] 0"}),
            std::nullopt);
}

TEST(RoundingTest, ExcusesRoundingThatAStepFunctionAmplifies) {
  EXPECT_EQ(
      BeyondRounding("floor(divide(x, f32[] constant(17)))",
                     "floor(multiply(x, f32[] constant(0.05882352)))", {"f32[] 34", "s32[] 0"}),
      std::nullopt);
}

TEST(RoundingTest, IntegersThatDependOnNoFloatMustBeExact) {
  EXPECT_NE(BeyondRounding("tuple(x, n)", "tuple(x, add(n, s32[] constant(1)))",
                           {"f32[] inf", "s32[] 1000000000"}),
            std::nullopt);
}

}  // namespace
}  // namespace hlov
