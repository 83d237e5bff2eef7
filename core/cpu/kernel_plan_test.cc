// The inputs are small whole numbers, so even reordered sums must give the interpreter's bits.
#include "hlov/core/cpu/kernel_plan.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "hlov/core/cpu/backend.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string KernelsOf(const Module& module, const CodeOptions& options = {}) {
  return OrDie(cpu::KernelText(OrDie(Lower(module.Clone(), {options})).module, options));
}

// With the tuned schedule, and with random ones.
void ExpectRightInEverySchedule(const Module& module, absl::string_view kind_of_kernel) {
  const Leaves arguments = OrDie(RandomArguments(module, 1, ValueRange::kExactSums));
  const Leaves expected = OrDie(Interpret(module, arguments)).results;
  for (const uint64_t seed : {0, 1, 2}) {
    const CodeOptions options{.min_parallel_work = 1, .min_library_work = 1, .schedule_seed = seed};
    const std::string kernels = KernelsOf(module, options);
    if (seed != 0) EXPECT_THAT(kernels, HasSubstr(std::string(kind_of_kernel)));
    const Leaves actual = OrDie(OrDie(Compile(module.Clone(), {options})).Run(arguments));
    // That is only to let zeros differ in sign.
    EXPECT_EQ(FindDifference(expected, actual, {.absolute = 1e-30}), std::nullopt) << kernels;
  }
}

Module Entry(absl::string_view body) {
  return Parse(absl::StrCat(Combiner("sum", "f32", "add"), Combiner("top", "f32", "maximum"),
                            "ENTRY main { ", body, " }"));
}

TEST(KernelPlanTest, ProductsOfEveryTypeAreRight) {
  const std::pair<const char*, const char*> types[] = {
      {"f32", "f32"}, {"f64", "f64"}, {"bf16", "bf16"}, {"c64", "c64"}, {"c128", "c128"},
      {"s8", "s32"},  {"u8", "u8"},   {"s32", "s32"},   {"u64", "u64"}};
  for (const auto& [operand, result] : types) {
    SCOPED_TRACE(operand);
    ExpectRightInEverySchedule(
        Entry(
            absl::StrReplaceAll("ROOT r = $R[19,37] dot($T[19,22] parameter(0), $T[37,22] "
                                "parameter(1)), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
                                {{"$T", operand}, {"$R", result}})),
        "product of");
  }
}

TEST(KernelPlanTest, ProductsOfEveryFormAreRight) {
  for (const char* op :
       {"dot(x, y), lhs_contracting_dims={2}, rhs_contracting_dims={1}, lhs_batch_dims={0}, "
        "rhs_batch_dims={0}",
        "dot(x, y), lhs_contracting_dims={0,2}, rhs_contracting_dims={0,1}",
        "dot(y, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
        "dot(f32[7] parameter(2), y), lhs_contracting_dims={0}, rhs_contracting_dims={1}",
        "dot(f32[5,600] parameter(2), f32[600,21] parameter(3)), lhs_contracting_dims={1}, "
        "rhs_contracting_dims={0}",
        "convolution(x, y), window={size=3 pad=1_2 stride=2}, dim_labels=b0f_0io->fb0",
        "convolution(x, y), window={size=3 pad=2_2 rhs_dilate=2 rhs_reversal=1}, "
        "dim_labels=b0f_0io->b0f",
        "convolution(x, y), window={size=3 pad=2_1 lhs_dilate=2}, dim_labels=b0f_0io->b0f",
        "convolution(x, y), window={size=3 pad=1_1 lhs_dilate=3}, dim_labels=b0f_0io->b0f",
        "convolution(x, y), window={size=7 pad=1_0}, dim_labels=f0b_i0o->0bf",
        "convolution(f32[2,9,14] parameter(2), y), window={size=3}, dim_labels=b0f_0io->b0f, "
        "feature_group_count=2"}) {
    SCOPED_TRACE(op);
    ExpectRightInEverySchedule(
        Entry(
            absl::StrCat("x = f32[3,9,7] parameter(0) y = f32[3,7,18] parameter(1) ROOT r = ", op)),
        "product of");
  }
}

TEST(KernelPlanTest, AProductTakesInWhatComesBeforeAndAfterIt) {
  const Module module = Entry(R"(
    scaled = negate(f32[70,64] parameter(0))
    product = dot(scaled, f32[64,80] parameter(1)), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    bias = f32[70,80] broadcast(f32[80] parameter(2)), dimensions={1}
    biased = add(product, bias)
    ROOT r = tuple(biased, abs(biased)))");
  const std::vector<std::string> lines = absl::StrSplit(KernelsOf(module), '\n', absl::SkipEmpty());
  EXPECT_THAT(lines,
              testing::ElementsAre(HasSubstr("main"), HasSubstr("product of 1 x (70 x 80 x 64)")));
  EXPECT_THAT(KernelsOf(module, {.strict_float = true}), Not(HasSubstr("product of")));
  ExpectRightInEverySchedule(module, "product of");
}

Module Attention(int heads, int length, int width) {
  return Entry(absl::StrReplaceAll(
      R"(
    q = f32[$H,$L,$W] parameter(0)
    k = f32[$H,$L,$W] parameter(1)
    scores = dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
    largest = reduce(scores, f32[] constant(-inf)), dimensions={2}, to_apply=top
    spread = f32[$H,$L,$L] broadcast(largest), dimensions={0,1}
    ROOT r = dot(subtract(scores, spread), k), lhs_batch_dims={0}, rhs_batch_dims={0},
        lhs_contracting_dims={2}, rhs_contracting_dims={1})",
      {{"$H", absl::StrCat(heads)}, {"$L", absl::StrCat(length)}, {"$W", absl::StrCat(width)}}));
}

TEST(KernelPlanTest, AttentionNeverHasItsScoresInMemory) {
  EXPECT_EQ(OrDie(Lower(Attention(8, 1024, 32), {})).plan.temporary_bytes(), 0);
  ExpectRightInEverySchedule(Attention(2, 18, 5), "stages in");
}

TEST(KernelPlanTest, APrimeLengthGivesNoTilesOfOneRow) {
  EXPECT_THAT(KernelsOf(Attention(1, 1021, 32)), Not(HasSubstr("blocks 1 x")));
}

TEST(KernelPlanTest, StagesOfOddLengthKeepTheirLanes) {
  const auto normalization = [](absl::string_view rows, absl::string_view columns) {
    return Entry(absl::StrReplaceAll(R"(
      y = sign(tanh(f32[$R,$C] parameter(0)))
      total = reduce(y, f32[] constant(0)), dimensions={1}, to_apply=sum
      spread = f32[$R,$C] broadcast(total), dimensions={0}
      ROOT r = subtract(y, spread))",
                                     {{"$R", rows}, {"$C", columns}}));
  };
  EXPECT_THAT(KernelsOf(normalization("1023", "767")),
              testing::AllOf(HasSubstr("stages in"), Not(HasSubstr("767] in 1 lanes"))));
  ExpectRightInEverySchedule(normalization("15", "37"), "stages in");
}

TEST(KernelPlanTest, TheErrorOfAProductDoesNotGrowWithItsDepth) {
  const Module module = Entry(R"(
    ROOT r = dot(f32[4,1000003] parameter(0), f32[1000003,4] parameter(1)),
        lhs_contracting_dims={1}, rhs_contracting_dims={0})");
  const Module inputs = Entry(R"(
    tenths = f32[4,1000003] broadcast(f32[] constant(0.1)), dimensions={}
    ones = f32[1000003,4] broadcast(f32[] constant(1)), dimensions={}
    ROOT r = tuple(tenths, ones))");
  const Leaves arguments = OrDie(OrDie(Compile(inputs.Clone())).Run({}));
  const Leaves results = OrDie(OrDie(Compile(module.Clone())).Run(arguments));
  EXPECT_NEAR(results[0].Real(0), 100000.3, 1);
}

TEST(KernelPlanTest, AConvolutionToOneFeatureHasLanesOnItsInputs) {
  const Module module = Entry(R"(
    ROOT r = convolution(f32[2,9,19] parameter(0), f32[4,19,1] parameter(1)),
        window={size=4 pad=2_2 lhs_dilate=2}, dim_labels=b0f_0io->b0f)");
  EXPECT_THAT(KernelsOf(module), HasSubstr(" in 1 lanes"));
  ExpectRightInEverySchedule(module, "product of");
  const Leaves arguments = OrDie(RandomArguments(module, 1, ValueRange::kExactSums));
  EXPECT_EQ(
      FindDifference(OrDie(Interpret(module, arguments)).results,
                     OrDie(OrDie(Compile(module.Clone())).Run(arguments)), {.absolute = 1e-30}),
      std::nullopt);
}

TEST(KernelPlanTest, TransposesOfEveryWidthAreRight) {
  for (const char* type : {"pred", "s16", "f32", "c64"}) {
    ExpectRightInEverySchedule(
        Entry(absl::StrCat("ROOT r = ", type, "[2,71,37]{2,1,0} transpose(", type,
                           "[37,2,71]{2,1,0} parameter(0)), dimensions={1,2,0}")),
        "transposes blocks");
  }
}

TEST(KernelPlanTest, ShortMinorDimensionsShareTheLanes) {
  ExpectRightInEverySchedule(Entry(R"(
    scale = f32[3,5,8,4] broadcast(f32[3,8] parameter(1)), dimensions={0,2}
    ROOT r = multiply(f32[3,5,8,4] parameter(0), scale))"),
                             "4] in ");
}

TEST(KernelPlanTest, ThePoolingGradientRunsInSlabsAndLanes) {
  const Module module = Parse(absl::StrCat(Combiner("sum", "f32", "add"), R"(
    ge { ROOT r = compare(f32[] parameter(0), f32[] parameter(1)), direction=GE }
    ENTRY main {
      ROOT r = select-and-scatter(f32[3,7,19] parameter(0), f32[3,4,19] parameter(1), f32[] constant(0)),
          window={size=1x3x1 stride=1x2x1 pad=0_0x1_1x0_0}, select=ge, scatter=sum
    })"));
  ExpectRightInEverySchedule(module, "3 parallel pieces, scatter");
}

TEST(KernelPlanTest, OnlyKernelsThatDoTheSameShareAFunction) {
  const Module module = Entry(R"(
    x = f32[9000] parameter(0)
    y = f32[9000] parameter(1)
    z = f32[9000] parameter(2)
    ROOT r = tuple(subtract(x, x), subtract(x, y), subtract(y, z), add(x, z)))");
  const Lowered lowered = OrDie(Lower(module.Clone(), {}));
  const std::string code = OrDie(cpu::LlvmText(lowered.module, lowered.plan, {}));
  const std::vector<std::string> parts = absl::StrSplit(code, "define internal void @kernel.");
  EXPECT_EQ(parts.size() - 1, 3);
  ExpectCodeMatchesInterpreter(module);
}

}  // namespace
}  // namespace hlov
