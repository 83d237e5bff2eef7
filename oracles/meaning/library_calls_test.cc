#include "hlov/oracles/meaning/library_calls.h"

#include <absl/strings/substitute.h>

#include "hlov/core/base/random.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

Module Matmul(absl::string_view operands, absl::string_view fields) {
  return Parse(absl::Substitute(R"(main {
    a = f32[2,2] parameter(0)
    b = f32[2,2] parameter(1)
    c = f32[2,2] constant({{1, 2}, {3, 4}})
    bias = f32[2] constant({100, -100})
    call = (f32[2,2]{1,0}, s8[64]) custom-call($0), custom_call_target="__cublas$$lt$$matmul",
        backend_config={"gemm_backend_config":{$1, "dot_dimension_numbers":
            {"lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["0"]}}}
    ROOT r = get-tuple-element(call), index=0
  })",
                                operands, fields));
}

std::vector<std::string> Product(const Module& module) {
  return Texts(
      OrDie(Interpret(module, Values({"f32[2,2] {{1, 2}, {3, 4}}", "f32[2,2] {{5, 6}, {7, 8}}"})))
          .results);
}

TEST(LibraryCallsTest, AMatmulHasItsEpilogue) {
  EXPECT_THAT(Product(Matmul("a, b", R"("alpha_real":1)")),
              ElementsAre("f32[2,2] {{19, 22}, {43, 50}}"));
  EXPECT_THAT(Product(Matmul("a, b, c", R"("alpha_real":2,"beta":-1)")),
              ElementsAre("f32[2,2] {{37, 42}, {83, 96}}"));
  EXPECT_THAT(Product(Matmul("a, b, bias", R"("alpha_real":1,"epilogue":"BIAS_RELU")")),
              ElementsAre("f32[2,2] {{119, 0}, {143, 0}}"));
}

TEST(LibraryCallsTest, OnlyTheRightCallStandsForADot) {
  const Module dot = Parse(R"(main {
    ROOT r = dot(f32[2,2] parameter(0), f32[2,2] parameter(1)), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  })");
  const auto check = [&](const Module& call) {
    return CheckEquivalence(dot, call, DoubleChecking());
  };
  EXPECT_THAT(check(Matmul("a, b", R"("alpha_real":1)")), IsProved());
  EXPECT_THAT(check(Matmul("b, a", R"("alpha_real":1)")), IsRefuted());
  EXPECT_THAT(check(Matmul("a, b", R"("alpha_real":2)")), IsRefuted());
  EXPECT_THAT(check(Matmul("a, b", R"("alpha_real":1,"epilogue":"RELU")")), IsRefuted());
  EXPECT_THAT(check(Matmul("a, b", R"("alpha_real":1,"a_field_of_tomorrow":1)")), IsUnknown());
}

TEST(LibraryCallsTest, AnAddendMustHaveTheLayoutOfTheResult) {
  const Module module = Matmul("a, b, f32[2,2]{0,1} copy(c)", R"("alpha_real":1,"beta":1)");
  EXPECT_THAT(Interpret(module, OrDie(RandomArguments(module, /*seed=*/0))),
              FailsWith("custom call"));
}

TEST(LibraryCallsTest, NoProofReliesOnThePadding) {
  const Module filled = Parse(R"(main {
    threes = s32[4] broadcast(s32[] constant(3)), dimensions={}
    ROOT r = s32[4] dynamic-update-slice(threes, s32[<=4] parameter(0), s32[] constant(0))
  })");
  const Module padded = Parse(R"(main {
    call = (s32[4], s32[]) custom-call(s32[<=4] parameter(0)), custom_call_target="PadToStatic"
    ROOT r = get-tuple-element(call), index=0
  })");
  EXPECT_THAT(CheckEquivalence(filled, padded, {}), IsUnknown("PadToStatic"));
}

TEST(LibraryCallsTest, AWorkspaceHasNoValue) {
  Module module = Matmul("a, b", R"("alpha_real":1)");
  module.entry()->set_root(&Named(module, "call"));
  EXPECT_THAT(Interpret(module, OrDie(RandomArguments(module, /*seed=*/0))),
              FailsWith("workspace"));
}

// A convolution is linear in each operand, so <conv(x, w), g> = <x, dx> = <w, dw>.
TEST(LibraryCallsTest, TheGradientsOfAConvolutionAreItsAdjoints) {
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    const int64_t groups = random.Between(1, 3);
    const int64_t taps = random.Between(1, 3);
    const int64_t stride = random.Between(1, 3);
    const int64_t dilation = random.Between(1, 2);
    const int64_t low = random.Below(3);
    const int64_t high = random.Below(3);
    const int64_t width = 7;
    const int64_t positions = (width + low + high - (taps - 1) * dilation - 1) / stride + 1;
    const std::string attributes = absl::Substitute(
        R"(window={size=$0 stride=$1 rhs_dilate=$2 pad=$3_$4 rhs_reversal=$5}, dim_labels=b0f_o0i->b0f,
           feature_group_count=$6, backend_config={"cudnn_conv_backend_config":{"conv_result_scale":1}})",
        taps, stride, dilation, low, high, random.Below(2), groups);
    const std::string text =
        absl::Substitute(R"(main {
      x = f32[2,$0,$1] parameter(0)
      w = f32[$2,$3,2] parameter(1)
      g = f32[2,$4,$2] parameter(2)
      y = (f32[2,$4,$2], u8[0]) custom-call(x, w), custom_call_target="__cudnn$$convForward", $5
      dx = (f32[2,$0,$1], u8[0]) custom-call(g, w), custom_call_target="__cudnn$$convBackwardInput", $5
      dw = (f32[$2,$3,2], u8[0]) custom-call(x, g), custom_call_target="__cudnn$$convBackwardFilter", $5
      y0 = get-tuple-element(y), index=0
      dx0 = get-tuple-element(dx), index=0
      dw0 = get-tuple-element(dw), index=0
      a = dot(y0, g), $6
      b = dot(dx0, x), $6
      c = dot(dw0, w), $6
      ROOT r = tuple(a, b, c)
    })",
                         width, 2 * groups, 3 * groups, taps, positions, attributes,
                         "lhs_contracting_dims={0,1,2}, rhs_contracting_dims={0,1,2}");
    const Module module = Parse(text);
    const Leaves arguments = OrDie(RandomArguments(module, i, ValueRange::kExactSums));
    const std::vector<std::string> products = Texts(OrDie(Interpret(module, arguments)).results);
    EXPECT_THAT(products, testing::Each(products[0])) << text;
  }
}

}  // namespace
}  // namespace hlov
