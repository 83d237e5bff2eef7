#include "hlov/oracles/interpreter/interpreter.h"

#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

struct Case {
  // An op on `a`, `b` and so on.
  const char* op;
  std::vector<std::string> operands;
  std::vector<std::string> results;
};

Module ModuleOf(const Case& each) {
  std::string text = Combiner("sum", "s32", "add") + Combiner("greater", "s32", "maximum") + R"(
    at_least { ROOT r = compare(s32[] parameter(0), s32[] parameter(1)), direction=GE }
    by_key { x = s32[] parameter(0) y = s32[] parameter(1) p = s32[] parameter(2) q = s32[] parameter(3) ROOT r = compare(x, y), direction=LT }
    negated { ROOT r = negate(s32[] parameter(0)) }
    same { ROOT r = s32[] parameter(0) }
    ENTRY main { zero = s32[] constant(0) )";
  const Leaves operands = Values(each.operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    absl::StrAppend(&text, std::string(1, static_cast<char>('a' + i)), " = ",
                    operands[i].shape().ToString(), " parameter(", i, ") ");
  }
  return Parse(absl::StrCat(text, "ROOT r = ", each.op, "}"));
}

// The results were worked out from the definitions of the ops. The CPU must give them too.
void ExpectResults(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    const Leaves operands = Values(each.operands);
    const Leaves expected = Values(each.results);
    EXPECT_EQ(FindDifference(expected, OrDie(Interpret(ModuleOf(each), operands)).results),
              std::nullopt)
        << each.op;
    const Executable executable = OrDie(Compile(ModuleOf(each), {{.strict_float = true}}));
    EXPECT_EQ(FindDifference(expected, OrDie(executable.Run(operands))), std::nullopt)
        << each.op << " on the CPU";
  }
}

TEST(InterpreterTest, IntegersHaveNoUndefinedCorners) {
  ExpectResults({
      {"divide(a, b)", {"s8[3] {7, -128, -7}", "s8[3] {0, -1, 2}"}, {"s8[3] {-1, -128, -3}"}},
      {"remainder(a, b)", {"s8[3] {7, -128, -7}", "s8[3] {0, -1, 2}"}, {"s8[3] {7, 0, -1}"}},
      {"divide(a, b)", {"u64[] 5", "u64[] 0"}, {"u64[] 18446744073709551615"}},
      {"shift-left(a, b)", {"s8[3] {1, 1, 1}", "s8[3] {7, 8, -1}"}, {"s8[3] {-128, 0, 0}"}},
      {"shift-right-arithmetic(a, b)", {"u8[2] {128, 127}", "u8[2] {9, 9}"}, {"u8[2] {255, 0}"}},
      {"shift-right-logical(a, b)", {"s8[2] {-1, -1}", "s8[2] {1, 8}"}, {"s8[2] {127, 0}"}},
      {"abs(a)", {"s32[] -2147483648"}, {"s32[] -2147483648"}},
      {"count-leading-zeros(a)", {"s16[3] {0, -1, 1}"}, {"s16[3] {16, 0, 15}"}},
      {"popcnt(a)", {"s16[] -1"}, {"s16[] 16"}},
      {"power(a, b)",
       {"s32[5] {0, 2, -1, 2, 3}", "s32[5] {0, 64, -3, -1, 4}"},
       {"s32[5] {1, 0, -1, 0, 81}"}},
      {"add(a, b)", {"pred[2] {true, false}", "pred[2] {true, false}"}, {"pred[2] {true, false}"}},
      {"clamp(a, b, c)", {"s32[] 5", "s32[2] {0, 9}", "s32[] 3"}, {"s32[2] {3, 3}"}},
  });
}

TEST(InterpreterTest, FloatsArePlainIeee) {
  ExpectResults({
      {"maximum(a, b)", {"f32[3] {nan, -0, 1}", "f32[3] {1, 0, nan}"}, {"f32[3] {nan, 0, nan}"}},
      {"minimum(a, b)", {"f32[] 0", "f32[] -0"}, {"f32[] -0"}},
      {"add(a, a)", {"f32[] 1e-45"}, {"f32[] 3e-45"}},
      {"add(a, b)", {"bf16[] 256", "bf16[] 1"}, {"bf16[] 256"}},
      {"compare(a, b), direction=LT, type=TOTALORDER",
       {"f16[2] {-0, inf}", "f16[2] {0, nan}"},
       {"pred[2] {true, true}"}},
      {"compare(a, a), direction=NE", {"f64[2] {nan, 1}"}, {"pred[2] {true, false}"}},
      {"s8[4] convert(a)", {"f32[4] {nan, 300, -300, -1.9}"}, {"s8[4] {0, 127, -128, -1}"}},
      {"pred[2] convert(a)", {"f32[2] {nan, -0}"}, {"pred[2] {true, false}"}},
      {"bf16[] convert(a)", {"f64[] 257.00000001"}, {"bf16[] 258"}},
      {"round-nearest-even(a)", {"f32[2] {2.5, -0.5}"}, {"f32[2] {2, -0}"}},
      {"round-nearest-afz(a)", {"f32[2] {2.5, -0.5}"}, {"f32[2] {3, -1}"}},
      {"reduce-precision(a), exponent_bits=5, mantissa_bits=1",
       {"f32[3] {1.3, 1e6, 1e-9}"},
       {"f32[3] {1.5, inf, 0}"}},
      {"multiply(a, b)", {"c64[] (1, 2)", "c64[] (3, 4)"}, {"c64[] (-5, 10)"}},
      {"abs(a)", {"c128[] (3, -4)"}, {"f64[] 5"}},
      {"reduce(a, f32[] constant(0)), dimensions={0}, to_apply={ ROOT s = add(f32[] parameter(0), "
       "f32[] parameter(1)) }",
       {"f32[3] {1e8, 1, -1e8}"},
       {"f32[] 0"}},
  });
}

constexpr const char* kMatrix = "s32[2,3] {{1, 2, 3}, {4, 5, 6}}";

TEST(InterpreterTest, MovesData) {
  ExpectResults({
      {"transpose(a), dimensions={1,0}", {kMatrix}, {"s32[3,2] {{1, 4}, {2, 5}, {3, 6}}"}},
      {"s32[3,2]{0,1} bitcast(a)", {kMatrix}, {"s32[3,2] {{1, 4}, {2, 5}, {3, 6}}"}},
      {"s32[3,2]{0,1} reshape(a)", {kMatrix}, {"s32[3,2] {{1, 2}, {3, 4}, {5, 6}}"}},
      {"reverse(a), dimensions={1}", {kMatrix}, {"s32[2,3] {{3, 2, 1}, {6, 5, 4}}"}},
      {"slice(a), slice={[1:2], [0:3:2]}", {kMatrix}, {"s32[1,2] {{4, 6}}"}},
      {"s32[2,2] broadcast(a), dimensions={0}", {"s32[2] {1, 2}"}, {"s32[2,2] {{1, 1}, {2, 2}}"}},
      {"f32[2,2] iota(), iota_dimension=1", {}, {"f32[2,2] {{0, 1}, {0, 1}}"}},
      {"concatenate(a, b, a), dimensions={0}", {"s32[1] {1}", "s32[0] {}"}, {"s32[2] {1, 1}"}},
      {"pad(a, zero), padding=-1_1_1", {"s32[3] {1, 2, 3}"}, {"s32[5] {0, 2, 0, 3, 0}"}},
      {"u8[2] bitcast-convert(a)", {"u16[] 258"}, {"u8[2] {2, 1}"}},
  });
}

TEST(InterpreterTest, ClampsStartsAndKeepsUnsignedOnesUnsigned) {
  ExpectResults({
      {"dynamic-slice(a, b), dynamic_slice_sizes={2}",
       {"s32[4] {1, 2, 3, 4}", "u8[] 200"},
       {"s32[2] {3, 4}"}},
      {"dynamic-slice(a, u8[] constant(200)), dynamic_slice_sizes={2}",
       {"s32[4] {1, 2, 3, 4}"},
       {"s32[2] {3, 4}"}},
      {"dynamic-slice(a, b), dynamic_slice_sizes={2}",
       {"s32[4] {1, 2, 3, 4}", "s8[] -56"},
       {"s32[2] {1, 2}"}},
      {"dynamic-update-slice(a, b, c)",
       {"s32[3] {1, 2, 3}", "s32[1] {9}", "u8[] 128"},
       {"s32[3] {1, 2, 9}"}},
      {"gather(a, b), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
       "index_vector_dim=1, slice_sizes={1,2}",
       {kMatrix, "s32[2] {7, -1}"},
       {"s32[2,2] {{4, 5}, {1, 2}}"}},
      {"gather(a, b), offset_dims={}, collapsed_slice_dims={1}, start_index_map={1}, "
       "operand_batching_dims={0}, "
       "start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,1}",
       {kMatrix, "s32[2] {2, 0}"},
       {"s32[2] {3, 4}"}},
      {"scatter(a, b, c), update_window_dims={1}, inserted_window_dims={}, "
       "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
       {"s32[3] {0, 0, 0}", "s32[3] {0, 2, 1}", "s32[3,2] {{1, 2}, {70, 80}, {3, 4}}"},
       {"s32[3] {1, 5, 4}"}},
      {"conditional(a, b, b), branch_computations={same, negated}",
       {"s32[] -1", "s32[] 5"},
       {"s32[] -5"}},
  });
}

TEST(InterpreterTest, FoldsAndSorts) {
  ExpectResults({
      {"reduce(a, zero), dimensions={0}, to_apply=sum", {kMatrix}, {"s32[3] {5, 7, 9}"}},
      {"reduce-window(a, zero), window={size=2 stride=2 pad=1_0}, to_apply=greater",
       {"s32[3] {1, 3, 2}"},
       {"s32[2] {1, 3}"}},
      {"select-and-scatter(a, b, zero), window={size=2}, select=at_least, scatter=sum",
       {"s32[3] {1, 3, 2}", "s32[2] {10, 20}"},
       {"s32[3] {0, 30, 0}"}},
      {"dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
       {kMatrix},
       {"s32[2,2] {{14, 32}, {32, 77}}"}},
      {"convolution(a, b), window={size=2 pad=0_1 rhs_dilate=2}, dim_labels=bf0_oi0->bf0",
       {"s32[1,1,4] {{{1, 2, 3, 4}}}", "s32[1,1,2] {{{1, 10}}}"},
       {"s32[1,1,3] {{{31, 42, 3}}}"}},
      {"sort(a, b), dimensions={0}, is_stable=true, to_apply=by_key",
       {"s32[3] {2, 1, 2}", "s32[3] {7, 8, 6}"},
       {"s32[3] {1, 2, 2}", "s32[3] {8, 7, 6}"}},
      {"topk(a), k=2, largest=true", {"f32[4] {1, 5, 5, 2}"}, {"f32[2] {5, 5}", "s32[2] {1, 2}"}},
      {R"((f32[1], s32[1]) custom-call(a), custom_call_target="TopK")",
       {"f32[3] {1, 5, 2}"},
       {"f32[1] {5}", "s32[1] {1}"}},
      {"map(a, a), dimensions={0,1}, to_apply=sum",
       {kMatrix},
       {"s32[2,3] {{2, 4, 6}, {8, 10, 12}}"}},
  });
}

TEST(InterpreterTest, TransformsToTheSpectrumAndBack) {
  const Case forward{"fft(a), fft_type=RFFT, fft_length={4}",
                     {"f32[4] {1, 2, 3, 4}"},
                     {"c64[3] {(10, 0), (-2, 2), (-2, 0)}"}};
  for (const Case& each : {forward, Case{"fft(a), fft_type=IRFFT, fft_length={4}", forward.results,
                                         forward.operands}}) {
    for (const Leaves& results :
         {OrDie(Interpret(ModuleOf(each), Values(each.operands))).results,
          OrDie(OrDie(Compile(ModuleOf(each))).Run(Values(each.operands)))}) {
      EXPECT_EQ(FindDifference(Values(each.results), results, {.absolute = 1e-6}), std::nullopt)
          << each.op;
    }
  }
}

TEST(InterpreterTest, FactorsSolvesAndNormalizes) {
  const std::string batch = "f32[2,2] {{1, 2}, {3, 6}}";
  const std::string lower = "f32[2,2] {{2, 9}, {1, 4}}";
  ExpectResults({
      {"cholesky(a), lower=true", {"f32[2,2] {{4, 9}, {2, 17}}"}, {"f32[2,2] {{2, 0}, {1, 4}}"}},
      {"cholesky(a)", {"f32[2,2] {{4, 2}, {9, 17}}"}, {"f32[2,2] {{2, 1}, {0, 4}}"}},
      {"triangular-solve(a, b), left_side=true, lower=true",
       {lower, "f32[2,1] {{2}, {9}}"},
       {"f32[2,1] {{1}, {2}}"}},
      {"triangular-solve(a, b), left_side=true, lower=true, transpose_a=TRANSPOSE",
       {lower, "f32[2,1] {{4}, {8}}"},
       {"f32[2,1] {{1}, {2}}"}},
      {"triangular-solve(a, b), unit_diagonal=true",
       {lower, "f32[1,2] {{1, 11}}"},
       {"f32[1,2] {{1, 2}}"}},
      {"batch-norm-training(a, b, b), epsilon=0, feature_index=1",
       {batch, "f32[2] {2, 3}"},
       {"f32[2,2] {{0, 0}, {4, 6}}", "f32[2] {2, 4}", "f32[2] {1, 4}"}},
      {"batch-norm-inference(a, b, b, b, c), epsilon=1, feature_index=0",
       {batch, "f32[2] {2, 3}", "f32[2] {3, 0}"},
       {"f32[2,2] {{1, 2}, {3, 12}}"}},
      {"batch-norm-grad(a, b, c, d, a), epsilon=0, feature_index=1",
       {batch, "f32[2] {2, 3}", "f32[2] {2, 4}", "f32[2] {4, 16}"},
       {"f32[2,2] {{-0.75, -1.125}, {0.75, 1.125}}", "f32[2] {1, 2}", "f32[2] {4, 8}"}},
      {"s32[4] stochastic-convert(a, b)",
       {"f32[4] {1.25, 1.25, -1.25, 1e20}", "u32[4] {1, 2147483648, 5, 0}"},
       {"s32[4] {2, 1, -2, 2147483647}"}},
  });
}

// These results are those of jaxlib 0.10.2.
TEST(InterpreterTest, DrawsTheRandomBitsThatXlaDraws) {
  ExpectResults({
      {"(u64[2], u32[3]) rng-bit-generator(a), algorithm=rng_three_fry",
       {"u64[2] {1, 2}"},
       {"u64[2] {1, 4}", "u32[3] {43444564, 2150618427, 3979645651}"}},
      {"(u64[3], u64[2]) rng-bit-generator(a), algorithm=rng_philox",
       {"u64[3] {1, 2, 3}"},
       {"u64[3] {1, 3, 3}", "u64[2] {5869932932755744586, 13107052260063114245}"}},
      {"(u64[2], u32[3]) rng-bit-generator(a), algorithm=rng_default",
       {"u64[2] {1, 2}"},
       {"u64[2] {1, 3}", "u32[3] {2100602697, 2847456232, 2074354647}"}},
  });
}

TEST(InterpreterTest, NarrowTypesRoundSaturateAndWrapAsTheirFormatsSay) {
  const std::string numbers = "f32[4] {17, 1000, -0.0, nan}";
  ExpectResults({
      {"f8e4m3fn[4] convert(a)", {numbers}, {"f8e4m3fn[4] {16, nan, -0.0, nan}"}},
      {"f8e4m3[4] convert(a)", {numbers}, {"f8e4m3[4] {16, inf, -0.0, nan}"}},
      {"f8e5m2fnuz[4] convert(a)", {numbers}, {"f8e5m2fnuz[4] {16, 1024, 0, nan}"}},
      {"f4e2m1fn[3] convert(a)", {"f32[3] {2.5, 100, -0.2}"}, {"f4e2m1fn[3] {2, 6, -0.0}"}},
      {"add(a, a)", {"s4[2] {7, -8}"}, {"s4[2] {-2, 0}"}},
      {"u4[2] convert(a)", {"f32[2] {99, -1}"}, {"u4[2] {15, 0}"}},
  });
}

TEST(InterpreterTest, CollectivesRunOnOneDevice) {
  ExpectResults({
      {"s32[2] all-reduce(a), replica_groups={}, to_apply=sum",
       {"s32[2] {1, 2}"},
       {"s32[2] {1, 2}"}},
      {"s32[2] collective-permute(a), source_target_pairs={}",
       {"s32[2] {1, 2}"},
       {"s32[2] {0, 0}"}},
      {"u32[] replica-id()", {}, {"u32[] 0"}},
  });
}

TEST(InterpreterTest, WhatOnlyParsesIsRefusedByName) {
  const std::pair<const char*, const char*> cases[] = {
      {"s32[2] all-reduce(a), replica_groups={{0,1}}, to_apply=sum", "it names device 1"},
      {"(s32[2], s32[2], u32[]) copy-start(a)", "r (copy-start) before it is done"},
      {"s32[2]{0:T(8)} copy(a)", "r (copy): hlov cannot run the shape s32[2]{0:T(8)}"},
      {"negate(a), mystery=1", "negate with the attribute mystery"},
      {R"(s32[2] custom-call(a), custom_call_target="f")", "r (custom-call)"},
  };
  const Leaves operands = Values({"s32[2] {1, 2}"});
  for (const auto& [op, error] : cases) {
    const Module module = ModuleOf({op, {"s32[2] {1, 2}"}});
    EXPECT_THAT(Interpret(module, operands), FailsWith(error));
    const absl::StatusOr<Executable> executable = Compile(module.Clone());
    EXPECT_THAT(executable.ok() ? executable->Run(operands).status() : executable.status(),
                FailsWith(error));
  }
}

TEST(InterpreterTest, NoticesWhenARunDependsOnWhatHloLeavesOpen) {
  const Case cases[] = {
      {"reduce(a, s32[] constant(1)), dimensions={0}, to_apply=sum",
       {"s32[2] {1, 2}"},
       {"no identity"}},
      {"sort(a, b), dimensions={0}, to_apply=by_key",
       {"s32[2] {2, 2}", "s32[2] {7, 8}"},
       {"has ties"}},
      {"scatter(a, b, a), update_window_dims={}, inserted_window_dims={0}, "
       "scatter_dims_to_operand_dims={0}, index_vector_dim=1, "
       "to_apply={ old = s32[] parameter(0) ROOT new = s32[] parameter(1) }",
       {"s32[2] {1, 2}", "s32[2] {0, 0}"},
       {"two updates meet"}},
      {"s32[] bitcast-convert(subtract(a, a))", {"f32[] inf"}, {"bits of a NaN"}},
  };
  for (const Case& each : cases)
    EXPECT_THAT(OrDie(Interpret(ModuleOf(each), Values(each.operands))).unspecified,
                testing::Optional(testing::HasSubstr(each.results[0])));
}

TEST(InterpreterTest, StopsAtItsLimits) {
  const Module endless = Parse(
      "yes { x = s32[] parameter(0) ROOT r = pred[] constant(true) } same { ROOT x = s32[] "
      "parameter(0) }"
      "ENTRY main { ROOT r = while(s32[] constant(0)), condition=yes, body=same }");
  EXPECT_THAT(Interpret(endless, {}, {.max_steps = 100}), FailsWith("limit of 100 steps"));
  EXPECT_THAT(Interpret(endless, {}), FailsWith("never ends"));
  EXPECT_THAT(
      Interpret(Parse("main { ROOT r = f32[1000000,1000000] iota(), iota_dimension=0 }"), {}),
      FailsWith("more than 16 GiB"));
  EXPECT_THAT(Interpret(Parse("main { ROOT x = s32[2] parameter(0) }"), Values({"f32[2] {1, 2}"})),
              FailsWith("argument 0 is f32[2], but the module takes s32[2]"));
}

TEST(FindDifferenceTest, TellsZerosApartButNotNans) {
  EXPECT_EQ(FindDifference(Values({"f32[2] {nan, 0}"}), Values({"f32[2] {-nan, -0}"})),
            "output 0 at {1} is -0.0, not 0");
  EXPECT_EQ(FindDifference(Values({"f32[] 100"}), Values({"f32[] 101"}), {.relative = 0.02}),
            std::nullopt);
  EXPECT_NE(FindDifference(Values({"f32[] inf"}), Values({"f32[] 101"}), {.relative = 0.02}),
            std::nullopt);
}

}  // namespace
}  // namespace hlov
