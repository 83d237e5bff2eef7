#include "hlov/core/gpu/libraries/library_calls.h"

#include <absl/strings/substitute.h>

#include "hlov/core/runtime/cuda/engine.h"
#include "hlov/core/runtime/cuda/installed.h"
#include "hlov/core/runtime/cuda_sim/simulated_device.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::gpu {
namespace {

const CodeOptions kAlwaysLibraries{
    .processor = "sm_90", .min_library_work = 1, .backend = Backend::kGpuSim};
// Only the sign of a zero may differ.
constexpr Tolerance kExact{.absolute = 1e-30};

const Program& ProgramOf(const Executable& executable) {
  return std::get<Program>(executable.compiled().program);
}

// Compiles and runs the module beside the interpreter, and gives its first call.
template <typename Spec>
Spec ExpectCall(const Module& module, const Leaves& arguments, Tolerance tolerance) {
  const Executable executable = OrDie(Compile(module.Clone(), {kAlwaysLibraries}));
  EXPECT_EQ(FindDifference(OrDie(Interpret(module, arguments)).results,
                           OrDie(executable.Run(arguments)), tolerance),
            std::nullopt);
  const std::vector<CallSpec>& calls = ProgramOf(executable).routines;
  if (!calls.empty()) return std::get<Spec>(calls.front());
  ADD_FAILURE() << "it calls no library";
  return {};
}

// Small whole numbers, whose sums of products no type here has to round.
Leaves SmallArguments(const Module& module) {
  Random random(1);
  Leaves arguments;
  for (const Instruction* parameter : module.entry()->parameters()) {
    Literal& array = arguments.emplace_back(parameter->shape.WithRowMajorLayouts());
    const auto draw = [&] { return static_cast<double>(random.Below(5) - 2); };
    for (int64_t i = 0; i < array.size(); ++i) {
      if (IsComplex(array.type())) {
        array.SetComplex(i, {draw(), draw()});
      } else {
        array.CopyElement(i, Literal::OfNumber(array.type(), draw()), 0);
      }
    }
  }
  return arguments;
}

template <typename Spec>
Spec ExpectCall(const std::string& body, Tolerance tolerance = kExact) {
  SCOPED_TRACE(body);
  const Module module = Parse(absl::StrCat("main { ", body, " }"));
  return ExpectCall<Spec>(module, SmallArguments(module), tolerance);
}

TEST(CublasLtTest, TakesEachTypeInEachOrientation) {
  for (const auto& [lhs, rhs, result] : {std::tuple("f32", "f32", "f32"),
                                         {"f64", "f64", "f64"},
                                         {"f16", "f16", "f16"},
                                         {"f16", "f16", "f32"},
                                         {"bf16", "bf16", "bf16"},
                                         {"bf16", "bf16", "f32"},
                                         {"s8", "s8", "s32"},
                                         {"c64", "c64", "c64"},
                                         {"c128", "c128", "c128"},
                                         {"f8e4m3fn", "f8e5m2", "bf16"},
                                         {"f8e4m3fn", "f8e4m3fn", "f32"}}) {
    for (const int lhs_dimension : {1, 2}) {
      for (const int rhs_dimension : {1, 2}) {
        const auto spec = ExpectCall<MatmulSpec>(absl::Substitute(
            "ROOT r = $2[2,5,32] dot($0[2,$3] parameter(0), $1[2,$4] parameter(1)), "
            "lhs_batch_dims={0}, "
            "rhs_batch_dims={0}, lhs_contracting_dims={$5}, rhs_contracting_dims={$6}",
            lhs, rhs, result, lhs_dimension == 1 ? "16,5" : "5,16",
            rhs_dimension == 1 ? "16,32" : "32,16", lhs_dimension, rhs_dimension));
        EXPECT_EQ(Name(spec.lhs_type), lhs);
      }
    }
  }
}

constexpr const char* kDot =
    "x = f32[2,3,5] parameter(0) d = f32[2,3,4,5] dot(x, f32[5,4,5] parameter(1)), "
    "lhs_contracting_dims={2}, rhs_contracting_dims={0} ";

TEST(CublasLtTest, AddsAnArrayOrABias) {
  using enum MatmulSpec::Addend;
  const auto addend_of = [](absl::string_view addend) {
    return ExpectCall<MatmulSpec>(
               absl::StrCat(kDot, "a = f32[2,3,4,5] ", addend, " ROOT r = add(a, d)"))
        .addend;
  };
  EXPECT_EQ(addend_of("parameter(2)"), kMatrix);
  EXPECT_EQ(addend_of("broadcast(f32[4,5] parameter(2)), dimensions={2,3}"), kBias);
  // These are no vector for each row.
  EXPECT_EQ(addend_of("broadcast(f32[5] parameter(2)), dimensions={3}"), kNone);
  EXPECT_EQ(addend_of("broadcast(f32[2,3] parameter(2)), dimensions={0,1}"), kNone);
  EXPECT_EQ(ExpectCall<MatmulSpec>(
                "x = f32[3,5] parameter(0) d = dot(x, f32[5,5] parameter(1)), "
                "lhs_contracting_dims={1}, rhs_contracting_dims={0} ROOT r = add(d, x)")
                .addend,
            kMatrix);
}

// 1 + 2^-12 has more bits than TF32, and 128 of them sum to 128 + 2^-5.
double FirstOfLargeProduct(absl::string_view attributes) {
  const Module module =
      Parse(absl::StrCat("main { x = f32[128,128] broadcast(f32[] parameter(0)), dimensions={} "
                         "y = f32[128,128] broadcast(f32[] parameter(1)), dimensions={} "
                         "ROOT r = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                         attributes, " }"));
  const Executable executable = OrDie(Compile(module.Clone(), {{.backend = Backend::kGpuSim}}));
  return OrDie(executable.Run(Values({"f32[] 1.000244140625", "f32[] 1"})))[0].Real(0);
}

TEST(CublasLtTest, RoundsToTf32OnlyWhereThePrecisionAllows) {
  for (const char* rounded :
       {"", ", operand_precision={high,high}", ", algorithm=dot_tf32_tf32_f32"})
    EXPECT_EQ(FirstOfLargeProduct(rounded), 128) << rounded;
  for (const char* exact :
       {", operand_precision={highest,highest}", ", operand_precision={default,highest}",
        ", algorithm=dot_f32_f32_f32", ", algorithm=dot_bf16_bf16_f32_x6"})
    EXPECT_EQ(FirstOfLargeProduct(exact), 128.03125) << exact;
}

TEST(CublasLtTest, AnAlgorithmForF32HoldsWithANarrowResult) {
  // Terms of 1 + 2^-12 and of -1 take turns, so TF32 would leave nothing.
  const Module module = Parse(R"(main {
    pairs = f32[128,64,2] broadcast(f32[2] parameter(0)), dimensions={2}
    y = f32[128,128] broadcast(f32[] parameter(1)), dimensions={}
    ROOT r = bf16[128,128] dot(f32[128,128] reshape(pairs), y), lhs_contracting_dims={1},
      rhs_contracting_dims={0}, algorithm=dot_f32_f32_f32 })");
  const Executable executable = OrDie(Compile(module.Clone(), {{.backend = Backend::kGpuSim}}));
  const Leaves results = OrDie(executable.Run(Values({"f32[2] {1.000244140625, -1}", "f32[] 1"})));
  EXPECT_EQ(results[0].Real(0), 64.0 / 4096);
}

TEST(CublasLtTest, TakesArraysOfMoreThanTwoBillionElements) {
  const Module module = Parse(R"(main {
    ROOT r = dot(bf16[16384,4096] parameter(0), bf16[4096,131072] parameter(1)),
      lhs_contracting_dims={1}, rhs_contracting_dims={0} })");
  EXPECT_TRUE(UsesLibrary(*module.entry()->root(), {}));
}

TEST(CublasLtTest, TakesMoreBatchesThanOneCallHas) {
  const Module module = Parse(R"(main {
    d = dot(f32[65537,1,3] parameter(0), f32[65537,3,2] parameter(1)), lhs_batch_dims={0},
      rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}
    ROOT r = add(d, f32[65537,1,2] parameter(2)) })");
  const Leaves arguments = SmallArguments(module);
  const Executable executable = OrDie(Compile(module.Clone(), {kAlwaysLibraries}));
  ASSERT_EQ(ProgramOf(executable).routines.size(), 1);
  std::set<std::string> fallbacks;
  EXPECT_EQ(FindDifference(OrDie(Interpret(module, arguments)).results,
                           OrDie(executable.Run(arguments, {.fallbacks = &fallbacks})), kExact),
            std::nullopt);
  EXPECT_THAT(fallbacks, testing::IsEmpty());
}

TEST(CublasLtTest, SmallProductsAndStrictOnesAreKernels) {
  const Module module = Parse(absl::StrCat("main { ", kDot, "}"));
  const Instruction& dot = *module.entry()->root();
  EXPECT_TRUE(UsesLibrary(dot, {.min_library_work = 600}));
  EXPECT_FALSE(UsesLibrary(dot, {.min_library_work = 601}));
  EXPECT_FALSE(UsesLibrary(dot, {.strict_float = true, .min_library_work = 1}));
}

std::string Convolution(absl::string_view lhs, absl::string_view rhs, absl::string_view attributes,
                        absl::string_view type = "f32") {
  return absl::Substitute("ROOT r = convolution($3[$0] parameter(0), $3[$1] parameter(1)), $2", lhs,
                          rhs, attributes, type);
}

TEST(CudnnTest, TakesEachKindWithAnyPaddingAndGroups) {
  using enum CudnnSpec::Kind;
  struct Case {
    CudnnSpec::Kind kind;
    const char *lhs, *rhs, *attributes;
  };
  const Case cases[] = {
      {kForward, "2,3,6,7", "4,3,3,2",
       "window={size=3x2 stride=2x1 pad=1_1x0_0 rhs_dilate=1x2}, dim_labels=bf01_oi01->bf01"},
      {kForward, "2,8,8,3", "3,3,3,4",
       "window={size=3x3 stride=2x2 pad=0_1x0_1}, dim_labels=b01f_01io->b01f"},
      {kForward, "2,9,3", "3,3,4", "window={size=3 pad=-1_4}, dim_labels=b0f_0io->b0f"},
      {kForward, "2,9,6", "3,2,9",
       "window={size=3 pad=2_0}, dim_labels=b0f_0io->b0f, feature_group_count=3"},
      {kForward, "2,9,3", "3,3,4",
       "window={size=3 stride=2 rhs_reversal=1}, dim_labels=b0f_0io->b0f"},
      {kForward, "1,4,5,6,2", "2,2,3,2,3", "window={size=2x2x3}, dim_labels=b012f_012io->b012f"},
      {kInputGradient, "2,6,4", "3,3,4",
       "window={size=3 pad=1_1 rhs_reversal=1}, dim_labels=b0f_0oi->b0f"},
      {kInputGradient, "2,4,4,4", "3,3,3,4",
       "window={size=3x3 pad=2_1x2_1 lhs_dilate=2x2 rhs_reversal=1x1}, dim_labels=b01f_01oi->b01f"},
      {kInputGradient, "2,4,4", "1,3,4",
       "window={size=1 pad=0_1 lhs_dilate=2}, dim_labels=b0f_0oi->b0f"},
      {kInputGradient, "2,4,6", "3,3,4",
       "window={size=3 pad=2_2 lhs_dilate=2}, dim_labels=b0f_0io->b0f, feature_group_count=2"},
      {kFilterGradient, "2,8,8,3", "2,8,8,4",
       "window={size=8x8 pad=1_1x1_1}, dim_labels=f01b_i01o->01bf"},
      {kFilterGradient, "2,12,12,3", "2,6,6,4",
       "window={size=6x6 pad=0_1x0_1 rhs_dilate=2x2}, dim_labels=f01b_i01o->01bf"},
      {kFilterGradient, "2,9,6", "2,5,4",
       "window={size=5 stride=2}, dim_labels=f0b_i0o->0bf, batch_group_count=2"},
  };
  for (const Case& each : cases) {
    for (const char* type : {"f32", "bf16", "f16", "f64"})
      EXPECT_EQ(ExpectCall<CudnnSpec>(Convolution(each.lhs, each.rhs, each.attributes, type)).kind,
                each.kind)
          << each.attributes;
  }
}

TEST(CudnnTest, FittingAConvolutionToTheLibraryIsProved) {
  const Module module = Parse(R"(main { w = reverse(f32[3,3,3,4] parameter(1)), dimensions={0,1}
    ROOT r = convolution(f32[2,4,4,4] parameter(0), w), window={size=3x3 pad=2_1x2_1 lhs_dilate=2x2},
      dim_labels=b01f_01oi->b01f })");
  const Module fitted =
      AfterProvedPass(module, OrDie(PipelineOf({"op-expander"}, {kAlwaysLibraries})).passes[0]);
  EXPECT_EQ(CountOps(fitted, Opcode::kReverse), 0);
  EXPECT_EQ(CountOps(fitted, Opcode::kSlice), 1);
}

TEST(CudnnTest, AConvolutionThatIsMostlyPaddingDoesNotGrow) {
  const Module module = Parse(
      absl::StrCat("main { ",
                   Convolution("2,8,3", "3,3,4",
                               "window={size=3 pad=128_0 rhs_dilate=64}, dim_labels=b0f_0io->b0f"),
                   " }"));
  const Lowered lowered = OrDie(Lower(module.Clone(), {kAlwaysLibraries}));
  EXPECT_EQ(OpsOf(lowered.module, Opcode::kConvolution)[0]->shape.element_count(), 2 * 8 * 4);
}

TEST(CufftTest, TakesEachKindAndAnySpectrum) {
  for (const char* op :
       {"c64[2,11,6] fft(c64[2,11,6] parameter(0)), fft_type=FFT, fft_length={11,6}",
        "c128[3,2,7] fft(c128[3,2,7] parameter(0)), fft_type=IFFT, fft_length={7}",
        "c128[3,18] fft(f64[3,35] parameter(0)), fft_type=RFFT, fft_length={35}",
        "f64[2,6,10] fft(c128[2,6,6] parameter(0)), fft_type=IRFFT, fft_length={6,10}",
        "f32[3,4,5] fft(c64[3,4,3] parameter(0)), fft_type=IRFFT, fft_length={3,4,5}"})
    ExpectCall<CufftSpec>(absl::StrCat("ROOT r = ", op), {.absolute = 1e-4});
}

// With a heavy diagonal, either triangle is well conditioned, and positive definite if mirrored.
Leaves DominantArguments(const Module& module) {
  Leaves arguments = SmallArguments(module);
  Literal& a = arguments[0];
  const int64_t size = a.shape().dimensions().back();
  const Literal diagonal = Literal::OfNumber(a.type(), static_cast<double>(4 * size));
  for (int64_t row = 0; row < a.size() / size; ++row)
    a.CopyElement(row * size + row % size, diagonal, 0);
  return arguments;
}

TEST(SolverTest, SolvesWithEachSideTriangleAndTransposition) {
  for (const char* type : {"f32", "c128"}) {
    for (const char* transposition : {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}) {
      ForEachIndex({2, 2, 2}, [&](IntSpan flags) {
        const Module module =
            Parse(absl::Substitute("main { ROOT r = triangular-solve($0[2,3,3] parameter(0), "
                                   "$0[2,$1] parameter(1)), left_side=$2, "
                                   "lower=$3, unit_diagonal=$4, transpose_a=$5 }",
                                   type, flags[0] == 1 ? "3,4" : "4,3", flags[0] == 1,
                                   flags[1] == 1, flags[2] == 1, transposition));
        ExpectCall<TriangularSolveSpec>(module, DominantArguments(module), {.absolute = 1e-5});
      });
    }
  }
}

Module Cholesky(absl::string_view type, bool lower) {
  return Parse(absl::Substitute("main { ROOT r = cholesky($0[2,32,32] parameter(0)), lower=$1 }",
                                type, lower));
}

TEST(SolverTest, FactorsEitherTriangle) {
  for (const char* type : {"f64", "c64"}) {
    for (const bool lower : {false, true}) {
      const Module module = Cholesky(type, lower);
      ExpectCall<CholeskySpec>(module, DominantArguments(module), {.absolute = 1e-5});
    }
  }
}

TEST(SolverTest, WorksOnADyingOperandWithoutACopy) {
  const Module module = Parse(R"(main {
    factor = cholesky(f64[1,32,32] parameter(0)), lower=true
    half = triangular-solve(factor, f64[1,32,4] parameter(1)), left_side=true, lower=true, transpose_a=NO_TRANSPOSE
    ROOT r = triangular-solve(factor, half), left_side=true, lower=true, transpose_a=TRANSPOSE })");
  const Executable executable = OrDie(Compile(module.Clone(), {kAlwaysLibraries}));
  const Steps& steps = ProgramOf(executable).steps;
  EXPECT_EQ(steps[steps.size() - 2].kind, Step::Kind::kLibrary);
  const Leaves arguments = DominantArguments(module);
  EXPECT_EQ(FindDifference(OrDie(Interpret(module, arguments)).results,
                           OrDie(executable.Run(arguments)), {.absolute = 1e-9}),
            std::nullopt);
}

TEST(SolverTest, OnlyAMatrixThatIsNotPositiveDefiniteGetsNans) {
  const Module module = Cholesky("f32", /*lower=*/true);
  Leaves arguments = DominantArguments(module);
  arguments[0].SetReal(arguments[0].size() - 1, -1);
  const Literal factors =
      OrDie(OrDie(Compile(module.Clone(), {kAlwaysLibraries})).Run(arguments))[0];
  constexpr int64_t kSecondMatrix = 1024;
  EXPECT_FLOAT_EQ(factors.Real(0), std::sqrt(128.0F));
  EXPECT_TRUE(std::isnan(factors.Real(kSecondMatrix)));
  EXPECT_EQ(factors.Real(kSecondMatrix + 1), 0);
}

TEST(GpuLibrariesTest, AMissingLibraryIsAnErrorThatNamesIt) {
  if (InstalledLibraries().cufft().ok()) GTEST_SKIP() << "cuFFT is installed";
  struct DeviceWithoutLibraries : SimulatedDevice {
    const Libraries& libraries() const override { return InstalledLibraries(); }
  } bare;
  const Executable executable = OrDie(
      Compile(Parse("main { ROOT r = fft(c64[8] parameter(0)), fft_type=FFT, fft_length={8} }"),
              {kAlwaysLibraries}));
  const auto engine = OrDie(MakeEngine(executable.layout(), ProgramOf(executable), bare));
  EXPECT_THAT(engine->NewSession(), FailsWith("needs cuFFT (libcufft.so."));
  EXPECT_THAT(DescribeLibraries(bare),
              testing::Contains(testing::Pair("cuFFT", testing::HasSubstr("Install it"))));
}

TEST(GpuLibrariesTest, AnOldDriverGetsAnOldLibrary) {
  using testing::StrEq;
  EXPECT_THAT(RunnableFiles(12080, "new", "old"), testing::ElementsAre(StrEq("old")));
  EXPECT_THAT(RunnableFiles(13020, "new", "old"), testing::ElementsAre(StrEq("new"), StrEq("old")));
}

void ExpectKernelStandsIn(const CublasLt& table) {
  struct ChoosyDevice : SimulatedDevice {
    const Libraries& libraries() const override { return choosy; }
    Libraries choosy;
  } device;
  static const CublasLt* current = nullptr;
  current = &table;
  device.choosy.cublas_lt = []() -> absl::StatusOr<const CublasLt*> { return current; };
  const Executable executable =
      OrDie(Compile(Parse(absl::StrCat("main { ", kDot, "}")), {kAlwaysLibraries}));
  const auto engine = OrDie(MakeEngine(executable.layout(), ProgramOf(executable), device));
  const auto session = OrDie(engine->NewSession());
  CallsToSimulatedDriver() = {};
  std::set<std::string> fallbacks;
  EXPECT_THAT(session->Execute({.fallbacks = &fallbacks}), IsOk());
  EXPECT_EQ(CallsToSimulatedDriver().launches, 1);
  EXPECT_THAT(fallbacks, testing::ElementsAre("cuBLASLt declined a dot"));
}

TEST(GpuLibrariesTest, AProductThatTheLibraryDeclinesRunsAsAKernel) {
  const auto decline = [](auto...) { return kCublasUnsupported; };
  CublasLt at_first = **SimulatedDevice().libraries().cublas_lt();
  CublasLt in_the_call = at_first;
  at_first.rank_algorithms.function = decline;
  in_the_call.multiply.function = decline;
  ExpectKernelStandsIn(at_first);
  ExpectKernelStandsIn(in_the_call);
}

}  // namespace
}  // namespace hlov::gpu
