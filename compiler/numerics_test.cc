// Where HLO allows many answers and users count on one.
#include <absl/strings/substitute.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

class NumericsTest : public testing::TestWithParam<Backend> {
 protected:
  static Leaves Compiled(const Module& module, const Leaves& arguments) {
    return OrDie(OrDie(Compile(module.Clone(), {.code = {.backend = GetParam()}})).Run(arguments));
  }

  // The last element of `root`, where `x` has this shape and is all `value`.
  static double LastOf(const std::string& type, const std::string& sizes, const std::string& root,
                       double value) {
    const Module module =
        Parse(Combiner("sum", type, "add") +
              absl::Substitute(
                  "ENTRY main { x = $0[$1] parameter(0) zero = $0[] constant(0) ROOT r = $2 }",
                  type, sizes, root));
    Literal x(module.entry()->parameter(0)->shape);
    for (int64_t i = 0; i < x.size(); ++i) x.SetReal(i, value);
    const Literal result = Compiled(module, {x})[0];
    if (IsNarrowFloat(x.type())) EXPECT_EQ(OrDie(Interpret(module, {x})).results[0], result);
    return result.Real(result.size() - 1);
  }
};

TEST_P(NumericsTest, NarrowSumsAccumulateInF32) {
  EXPECT_EQ(LastOf("bf16", "4096,8", "reduce(x, zero), dimensions={0}, to_apply=sum", 1), 4096);
  EXPECT_EQ(
      LastOf("bf16", "320", "reduce-window(x, zero), window={size=320 pad=319_0}, to_apply=sum", 1),
      320);
  EXPECT_EQ(LastOf("bf16", "1000",
                   R"(scatter(bf16[1] broadcast(zero), s32[1000,1] broadcast(s32[] constant(0)), x),
      inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)",
                   1),
            1000);
}

TEST_P(NumericsTest, TheErrorOfASumDoesNotGrowWithItsLength) {
  EXPECT_NEAR(LastOf("f32", "100000,8", "reduce(x, zero), dimensions={0}, to_apply=sum", 0.1), 1e4,
              0.1);
  EXPECT_NEAR(LastOf("f32", "100000",
                     "reduce-window(x, zero), window={size=100000 pad=99999_0}, to_apply=sum", 0.1),
              1e4, 0.1);
}

TEST_P(NumericsTest, SeveralSumsAtOnceAreAsAccurateAsOne) {
  const Module module = Parse(R"(
    sums {
      a = bf16[] parameter(0) b = f32[] parameter(1) c = bf16[] parameter(2) d = f32[] parameter(3)
      ROOT r = tuple(add(a, c), add(d, b))
    }
    ENTRY main {
      ones = bf16[65536,8] broadcast(bf16[] constant(1))
      tenths = f32[65536,8] broadcast(f32[] constant(0.1))
      ROOT r = reduce(ones, tenths, bf16[] constant(0), f32[] constant(0)), dimensions={0}, to_apply=sums
    })");
  const Leaves compiled = Compiled(module, {});
  EXPECT_EQ(compiled[0].Real(0), 65536);
  EXPECT_NEAR(compiled[1].Real(0), 6553.6, 0.05);
  EXPECT_EQ(OrDie(Interpret(module, {})).results[0], compiled[0]);
}

TEST_P(NumericsTest, ArgmaxGivesTheFirstNan) {
  const Module module = Parse(R"(
    larger {
      a = f32[] parameter(0) i = s32[] parameter(1) b = f32[] parameter(2) j = s32[] parameter(3)
      greater = compare(a, b), direction=GT
      is_nan = compare(a, a), direction=NE
      equal = compare(a, b), direction=EQ
      earlier = compare(i, j), direction=LT
      wins = or(greater, is_nan)
      ROOT r = tuple(select(wins, a, b), select(or(wins, and(equal, earlier)), i, j))
    }
    ENTRY main {
      places = s32[300] iota(), iota_dimension=0
      ROOT r = reduce(f32[300] parameter(0), places, f32[] constant(-inf), s32[] constant(0)), dimensions={0}, to_apply=larger
    })");
  for (const auto& [first, second] : {std::pair(1, 8), {5, 64}, {131, 257}}) {
    Literal x(module.entry()->parameter(0)->shape);
    x.SetReal(first, NAN);
    x.SetReal(second, NAN);
    EXPECT_EQ(Compiled(module, {x})[1].Int(0), first);
  }
}

TEST_P(NumericsTest, ArgmaxMayCarryItsIndexFirst) {
  const Module module = Parse(R"(
    larger {
      i = s32[] parameter(0) a = f32[] parameter(1) j = s32[] parameter(2) b = f32[] parameter(3)
      greater = compare(a, b), direction=GT
      is_nan = compare(a, a), direction=NE
      wins = or(greater, is_nan)
      ROOT r = tuple(select(wins, i, j), select(wins, a, b))
    }
    ENTRY main {
      places = s32[300] iota(), iota_dimension=0
      ROOT r = reduce(places, f32[300] parameter(0), s32[] constant(0), f32[] constant(-inf)), dimensions={0}, to_apply=larger
    })");
  Literal x(module.entry()->parameter(0)->shape);
  x.SetReal(5, NAN);
  x.SetReal(64, NAN);
  EXPECT_EQ(Compiled(module, {x})[0].Int(0), 5);
}

TEST_P(NumericsTest, ASumBehindACallIsStillASum) {
  const Module module = Parse(R"(
    plus { ROOT r = add(bf16[] parameter(0), bf16[] parameter(1)) }
    sum { ROOT r = call(bf16[] parameter(0), bf16[] parameter(1)), to_apply=plus }
    ENTRY main {
      ones = bf16[4096] broadcast(bf16[] constant(1))
      ROOT r = reduce(ones, bf16[] constant(0)), dimensions={0}, to_apply=sum
    })");
  EXPECT_EQ(Compiled(module, {})[0].Real(0), 4096);
  EXPECT_EQ(OrDie(Interpret(module, {})).results[0].Real(0), 4096);
}

TEST_P(NumericsTest, AShardingMarkerIsAnIdentity) {
  const Module module = Parse(
      R"(main { ROOT r = s32[2] custom-call(s32[2] parameter(0)), custom_call_target="Sharding", sharding={replicated} })");
  EXPECT_THAT(Texts(Compiled(module, Values({"s32[2] {1, 2}"}))),
              testing::ElementsAre("s32[2] {1, 2}"));
}

TEST_P(NumericsTest, AFusionWithADeclaredAliasGivesItsValue) {
  const Module module = Parse(R"(
    square { x = s32[2,2] parameter(0) ROOT r = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0} }
    ENTRY main { ROOT r = fusion(copy(s32[2,2] parameter(0))), kind=kLoop, calls=square, output_to_operand_aliasing={{}: (0, {})} })");
  EXPECT_EQ(Compiled(module, Values({"s32[2,2] {{1, 2}, {3, 4}}"})),
            Values({"s32[2,2] {{7, 10}, {15, 22}}"}));
}

TEST_P(NumericsTest, AWideConcatenateIsWrittenInPieces) {
  std::string operands = "x";
  for (int i = 0; i < 70; ++i)
    absl::StrAppend(&operands, ", s32[2,1] broadcast(s32[] constant(", i, "))");
  const Module module = Parse(absl::StrCat("main { x = s32[2,2] parameter(0) ROOT r = concatenate(",
                                           operands, "), dimensions={1} }"));
  const Leaves x = Values({"s32[2,2] {{-1, -2}, {-3, -4}}"});
  EXPECT_EQ(Compiled(module, x), OrDie(Interpret(module, x)).results);
}

INSTANTIATE_TEST_SUITE_P(Backends, NumericsTest, testing::Values(Backend::kCpu, Backend::kGpuSim));

TEST(RefusalTest, AnAccuracyOrAlgorithmIsHonouredOrRefusedByName) {
  const auto runnable = [](const char* root) {
    return VerifyRunnable(
        Parse(absl::StrCat("main { x = f32[2] parameter(0) ROOT r = ", root, "}")));
  };
  EXPECT_EQ(runnable("dot(x, x), algorithm=dot_f32_f32_f32"), absl::OkStatus());
  EXPECT_THAT(runnable("dot(x, x), algorithm=dot_bf16_bf16_f32"),
              FailsWith("algorithm=dot_bf16_bf16_f32"));
  EXPECT_EQ(runnable("exponential(x), result_accuracy={tolerance={atol=0,rtol=0,ulps=4}}"),
            absl::OkStatus());
  EXPECT_THAT(runnable("exponential(x), result_accuracy={tolerance={atol=0,rtol=0,ulps=0}}"),
              FailsWith("result_accuracy"));
}

TEST(NumericsTest, CompiledCodeRoundsOperandsAsTheAlgorithmAsks) {
  const Module module = Parse(R"(main {
    ROOT r = dot(f32[2] parameter(0), f32[2] parameter(1)), lhs_contracting_dims={0},
        rhs_contracting_dims={0}, algorithm=dot_bf16_bf16_f32
  })");
  const Leaves arguments = Values({"f32[2] {1.001, 2.003}", "f32[2] {1.001, 1}"});
  EXPECT_EQ(OrDie(OrDie(Compile(module.Clone())).Run(arguments)), Values({"f32[] 3"}));
}

TEST(RefusalTest, OnlyAFusionOrACallMayDeclareAnAlias) {
  EXPECT_THAT(ParseModule("main { ROOT r = reverse(s32[4] parameter(0)), dimensions={0}, "
                          "output_to_operand_aliasing={{}: (0, {})} }"),
              FailsWith("only for fusions and calls"));
}

TEST(RefusalTest, ACallThatCannotRunIsNamed) {
  const Module module =
      Parse(R"(main { ROOT r = s32[] custom-call(), custom_call_target="lapack_x" })");
  EXPECT_THAT(Interpret(module, {}), FailsWith("custom call lapack_x"));
  EXPECT_THAT(OrDie(Compile(module.Clone())).Run({}), FailsWith("custom call lapack_x"));
}

TEST(PtxTest, SixteenBitNegationIsDoneInThirtyTwoBitsAndNarrowed) {
  const Module module = Parse(
      "main { x = s16[2] parameter(0) ROOT r = tuple(s32[2] convert(negate(x)), s32[2] "
      "convert(abs(x))) }");
  const CompileOptions options{.code = {.backend = Backend::kGpu}};
  const Lowered lowered = OrDie(Lower(module.Clone(), options));
  const std::string ptx =
      OrDie(MakeTarget(options.code)->AssemblyText(lowered.module, lowered.plan));
  EXPECT_THAT(ptx, testing::Not(testing::ContainsRegex("(neg|abs)\\.s16")));
  EXPECT_THAT(ptx, testing::HasSubstr("neg.s32 wide, wide; cvt.u16.u32"));
}

TEST(NumericsTest, AWidenedProductStillHonoursItsAlgorithm) {
  ExpectCodeMatchesInterpreter(Parse(R"(main {
    ROOT r = f32[64,64] dot(bf16[64,64] parameter(0), bf16[64,64] parameter(1)),
        lhs_contracting_dims={1}, rhs_contracting_dims={0}, algorithm=dot_bf16_bf16_f32
  })"));
}

}  // namespace
}  // namespace hlov
