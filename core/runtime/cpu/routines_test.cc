#include "hlov/core/runtime/routines.h"

#include <absl/strings/str_replace.h>

#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

void ExpectClose(const std::string& op, double tolerance) {
  const Module module = Parse(absl::StrCat("main { ROOT r = ", op, " }"));
  const Leaves arguments = OrDie(RandomArguments(module, 1));
  EXPECT_EQ(
      FindDifference(OrDie(Interpret(module, arguments)).results,
                     OrDie(OrDie(Compile(module.Clone())).Run(arguments)), {.absolute = tolerance}),
      std::nullopt)
      << op;
}

TEST(RoutinesTest, FftsOfEveryKindOfLengthAreRight) {
  // Powers of two, small primes, a large one, and twice that. One line has no lanes, and 19 leave
  // some over.
  for (const int length : {1, 2, 64, 30, 49, 37, 74, 63}) {
    for (const int lines : {1, 19}) {
      for (const char* op : {"fft(c64[$L,$N] parameter(0)), fft_type=FFT",
                             "fft(c64[$L,$N] parameter(0)), fft_type=IFFT",
                             "fft(f32[$L,$N] parameter(0)), fft_type=RFFT",
                             "fft(c64[$L,$H] parameter(0)), fft_type=IRFFT"}) {
        const std::string text = absl::StrReplaceAll(absl::StrCat(op, ", fft_length={$N}"),
                                                     {{"$L", absl::StrCat(lines)},
                                                      {"$N", absl::StrCat(length)},
                                                      {"$H", absl::StrCat(length / 2 + 1)}});
        ExpectClose(text, 2e-5);
        if (length > 40)
          ExpectClose(absl::StrReplaceAll(text, {{"c64", "c128"}, {"f32", "f64"}}), 1e-12);
      }
    }
  }
}

TEST(RoutinesTest, FftsOfSeveralDimensionsAreRightOnThreads) {
  ExpectClose("fft(f32[9,10,48] parameter(0)), fft_type=RFFT, fft_length={9,10,48}", 2e-4);
  ExpectClose("fft(c64[20,12,10] parameter(0)), fft_type=IRFFT, fft_length={12,18}", 1e-6);
}

TEST(RoutinesTest, ARealFftOverflowsOnlyIfItsResultDoes) {
  const Module module =
      Parse("main { ROOT r = fft(f32[4] parameter(0)), fft_type=RFFT, fft_length={4} }");
  const Leaves pulse =
      OrDie(Interpret(Parse("main { ROOT r = f32[4] constant({2e38,0,0,0}) }"), {})).results;
  EXPECT_EQ(FindDifference(OrDie(Interpret(module, pulse)).results,
                           OrDie(OrDie(Compile(module.Clone())).Run(pulse)), {}),
            std::nullopt);
}

TEST(RoutinesTest, SortsByKeysKeepTiesInOrder) {
  struct Case {
    const char* type;
    const char* comparison;
    bool has_keys;
  };
  for (const Case& each : {Case{"f32", "compare(a, b), direction=LT, type=TOTALORDER", true},
                           {"bf16", "compare(abs(a), abs(b)), direction=GT, type=TOTALORDER", true},
                           {"s64", "compare(a, b), direction=GT", true},
                           {"u8", "compare(not(a), not(b)), direction=LT", true},
                           {"s32", "compare(b, a), direction=LT", false},
                           {"s32", "compare(maximum(a, b), b), direction=GT", false}}) {
    for (const char* size : {"[3,1000]", "[2,9]"}) {
      const Module module =
          Parse(absl::StrReplaceAll(R"(
        order { a = $T[] parameter(0) b = $T[] parameter(1) i = s32[] parameter(2) j = s32[] parameter(3)
          ROOT r = $C }
        ENTRY main { places = s32$S iota(), iota_dimension=1
          ROOT r = sort($T$S parameter(0), places), dimensions={1}, is_stable=true, to_apply=order })",
                                    {{"$T", each.type}, {"$C", each.comparison}, {"$S", size}}));
      const Executable executable = OrDie(Compile(module.Clone()));
      const RoutineSpec& sort = std::get<CpuProgram>(executable.compiled().program).routines.at(0);
      EXPECT_EQ(std::holds_alternative<KeySortSpec>(sort), each.has_keys) << each.comparison;
      ExpectCodeMatchesInterpreter(module);
    }
  }
}

// Calls the routine on the arguments of a module that means the same.
template <typename Spec>
void ExpectRoutineComputes(const Spec& spec, absl::string_view body) {
  const Module module = Parse(absl::StrCat("main { ", body, " }"));
  Leaves arguments = OrDie(RandomArguments(module, 1, ValueRange::kExactSums));
  const Leaves expected = OrDie(Interpret(module, arguments)).results;
  Literal result(expected[0].shape());
  std::vector<void*> addresses;
  for (Literal& argument : arguments) addresses.push_back(argument.mutable_data());
  addresses.push_back(result.mutable_data());
  ASSERT_THAT(OrDie(MakeRoutine(spec))(addresses.data(), {}), IsOk());
  EXPECT_EQ(FindDifference(expected, {result}, {.absolute = 1e-30}), std::nullopt);
}

TEST(RoutinesTest, TheProductsOfStoredExecutablesAreRight) {
  ExpectRoutineComputes(GemmSpec{.type = ElementType::kF32,
                                 .batches = 2,
                                 .m = 3,
                                 .n = 4,
                                 .k = 5,
                                 .lhs_column_major = true,
                                 .rhs_column_major = true,
                                 .accumulate = true},
                        "d = dot(f32[2,5,3] parameter(0), f32[2,4,5] parameter(1)), "
                        "lhs_batch_dims={0}, rhs_batch_dims={0}, "
                        "lhs_contracting_dims={1}, rhs_contracting_dims={2} ROOT r = add(d, "
                        "f32[2,3,4] parameter(2))");
  ExpectRoutineComputes(
      ConvolutionSpec{.input = {2, 3, 4},
                      .kernel = {5, 3, 3},
                      .output = {2, 5, 8},
                      .window = {{.size = 3, .pad_low = 2, .pad_high = 1, .base_dilation = 2}}},
      "ROOT r = convolution(f32[2,4,3] parameter(0), f32[3,3,5] parameter(1)), "
      "window={size=3 pad=2_1 lhs_dilate=2}, dim_labels=b0f_0io->b0f");
}

}  // namespace
}  // namespace hlov
