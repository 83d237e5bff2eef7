#include "hlov/core/cpu/backend.h"

#include <absl/strings/str_join.h>

#include <cmath>
#include <thread>

#include "hlov/core/codegen/arithmetic/float_math.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

std::string LlvmOf(absl::string_view text, const CodeOptions& options = {}) {
  const Lowered lowered = OrDie(Lower(Parse(text), {options}));
  return OrDie(cpu::LlvmText(lowered.module, lowered.plan, options));
}

std::vector<std::string> Processors() {
  std::vector<std::string> processors = {""};
#ifdef __x86_64__
  processors.emplace_back("x86-64");
  if (__builtin_cpu_supports("avx2")) processors.emplace_back("x86-64-v3");
#endif
  return processors;
}

TEST(CpuTest, ConvertsEveryF16ToEachNarrowTypeAndBack) {
  Literal input(Shape::Array(ElementType::kF16, {1 << 16}));
  for (int64_t i = 0; i < input.size(); ++i) input.SetBits(i, i);
  for (const TypeInfo& type : kTypes) {
    if ((type.kind & kNumbers) == 0 || type.bits > 8) continue;
    const Module module = Parse(absl::StrCat("main { narrow = ", type.name,
                                             "[65536] convert(f16[65536] parameter(0)) ROOT r = "
                                             "tuple(narrow, f32[65536] convert(narrow)) }"));
    EXPECT_EQ(FindDifference(OrDie(Interpret(module, {input})).results,
                             OrDie(OrDie(Compile(module.Clone())).Run({input}))),
              std::nullopt)
        << type.name;
  }
}

TEST(CpuTest, ArithmeticIsExactForEveryPairOfEachEightBitFloat) {
  for (const TypeInfo& type : kTypes) {
    if (type.kind != kFloatKind || type.bits != 8) continue;
    const Module module = Parse(
        absl::StrCat("main { bits = u8[256] iota(), iota_dimension=0 all = ", type.name,
                     "[256] bitcast-convert(bits) x = ", type.name,
                     "[256,256] broadcast(all), dimensions={0} y = transpose(x), dimensions={1,0} "
                     "ROOT r = tuple(add(x, y), subtract(x, y), multiply(x, y), divide(x, y)) }"));
    EXPECT_EQ(FindDifference(OrDie(Interpret(module, {})).results,
                             OrDie(OrDie(Compile(module.Clone())).Run({}))),
              std::nullopt)
        << type.name;
  }
}

TEST(CpuTest, RngRepeatsForASeedAndMovesOnWithinARun) {
  const Executable executable =
      OrDie(Compile(Parse(R"(main { low = s32[] constant(5) high = s32[] constant(1000)
    a = s32[64] rng(low, high), distribution=rng_uniform
    b = s32[64] rng(low, high), distribution=rng_uniform
    ROOT r = tuple(a, b) })")));
  const Leaves drawn = OrDie(executable.Run({}, {.rng_seed = 1}));
  EXPECT_EQ(drawn, OrDie(executable.Run({}, {.rng_seed = 1})));
  EXPECT_NE(drawn, OrDie(executable.Run({}, {.rng_seed = 2})));
  EXPECT_NE(drawn[0], drawn[1]);
  for (int64_t i = 0; i < drawn[0].size(); ++i)
    EXPECT_THAT(drawn[0].Int(i), testing::AllOf(testing::Ge(5), testing::Lt(1000)));
}

TEST(CpuTest, ApproximationsStayWithinTheirBound) {
  constexpr int64_t kCount = 200'000;
  Literal input(Shape::Array(ElementType::kF32, {kCount}));
  // Half cover all bit patterns, and half the range where the functions bend.
  for (int64_t i = 0; i < kCount; i += 2) {
    input.SetBits(i, i * 21'475);
    input.SetReal(i + 1, 24.0L * i / kCount - 12);
  }
  const std::pair<const char*, double (*)(double)> functions[] = {
      {"exponential", std::exp},
      {"log", std::log},
      {"tanh", std::tanh},
      {"sine", std::sin},
      {"cosine", std::cos},
      {"erf", std::erf},
      {"log-plus-one", std::log1p},
      {"exponential-minus-one", std::expm1},
      {"logistic", [](double x) { return 1 / (1 + std::exp(-x)); }}};
  for (const std::string& processor : Processors()) {
    for (const auto& [name, exact] : functions) {
      const Executable executable = OrDie(Compile(
          Parse(absl::StrCat("main { ROOT r = ", name, "(f32[", kCount, "] parameter(0)) }")),
          {{.processor = processor}}));
      const Literal output = OrDie(executable.Run({input}))[0];
      for (int64_t i = 0; i < kCount; ++i) {
        const double wanted = exact(input.Real(i));
        const float rounded = std::fabs(static_cast<float>(wanted));
        if (std::isnan(wanted) ? std::isnan(output.Real(i))
                               : static_cast<float>(wanted) == output.Real(i))
          continue;
        const double ulp = std::nextafter(rounded, INFINITY) - rounded;
        ASSERT_LE(std::fabs(output.Real(i) - wanted) / ulp, codegen::kMaxUlpError)
            << name << " of " << input.Real(i) << " on " << processor;
      }
    }
  }
}

TEST(CpuTest, VectorizesTranscendentalsAndThreadsOnlyLargeLoops) {
  const std::string small =
      LlvmOf("main { ROOT r = tanh(log(exponential(f32[100] parameter(0)))) }");
  EXPECT_THAT(small, HasSubstr(" x float>"));
  EXPECT_THAT(small,
              testing::Not(testing::ContainsRegex("@(expf|logf|tanhf|hlov_run_in_parallel)")));
  EXPECT_THAT(LlvmOf("main { ROOT r = exponential(f32[1000000] parameter(0)) }"),
              HasSubstr("hlov_run_in_parallel"));
}

TEST(CpuTest, KernelsAreRightAtEveryVectorWidthAndOnThreads) {
  const Module module =
      Parse(Combiner("sum", "s32", "add") + Combiner("most", "f32", "maximum") + R"(ENTRY main {
    x = s32[37,53]{0,1} parameter(0)
    f = f32[37,53] convert(x)
    zero = s32[] constant(0)
    rows = reduce(x, zero), dimensions={1}, to_apply=sum
    columns = reduce(f, f32[] constant(-inf)), dimensions={0}, to_apply=most
    padded = pad(x, zero), padding=-1_2x3_-2_1
    strided = slice(f), slice={[1:37:2], [0:53:3]}
    product = dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    part = slice(padded), slice={[0:30], [0:41]}
    at = s32[] parameter(1)
    updated = dynamic-update-slice(not(x), part, at, at)
    ROOT r = tuple(rows, columns, padded, strided, product, updated)
  })");
  for (const std::string& processor : Processors()) {
    for (const int64_t work : {1, 1'000'000})
      ExpectCodeMatchesInterpreter(module, {true, processor, work});
  }
}

TEST(CpuTest, EveryFloatFunctionIsCloseInVectorsOfEveryLength) {
  std::string text = "main {";
  std::vector<std::string> results;
  int parameters = 0;
  for (const char* shape : {"f32[37]", "f32[9,2]", "f64[21]"}) {
    const std::string x = absl::StrCat("x", parameters);
    absl::StrAppend(&text, x, " = ", shape, " parameter(", parameters++, ") ");
    for (const OpInfo& op : kOps) {
      if (IsElementwise(op.opcode) &&
          (op.operand_kinds == kInexact || op.opcode == Opcode::kPower ||
           op.opcode == Opcode::kCbrt || op.opcode == Opcode::kErf))
        results.push_back(
            absl::StrCat(op.name, "(", x, op.operand_count == 2 ? ", abs(" + x + "))" : ")"));
    }
  }
  const Module module =
      Parse(absl::StrCat(text, "ROOT r = tuple(", absl::StrJoin(results, ", "), ") }"));
  const Leaves arguments = OrDie(RandomArguments(module, 1, ValueRange::kWithExtremes));
  for (const std::string& processor : Processors()) {
    EXPECT_EQ(FindDifference(
                  OrDie(Interpret(module, arguments)).results,
                  OrDie(OrDie(Compile(module.Clone(), {{.processor = processor}})).Run(arguments)),
                  {.relative = 1e-6, .absolute = 1e-37}),
              std::nullopt)
        << processor;
  }
}

TEST(CpuTest, ACumulativeSumTakesOneStepForEachElement) {
  const auto text = [](const char* shape, const char* window) {
    return absl::StrCat(Combiner("sum", "f32", "add"), "ENTRY main { ROOT r = reduce-window(",
                        shape, " parameter(0), f32[] constant(0)), window={", window,
                        "}, to_apply=sum }");
  };
  // A window for each element would be 10^13 steps.
  Literal ones(Shape::Array(ElementType::kF32, {4'000'000}));
  for (int64_t i = 0; i < ones.size(); ++i) ones.SetReal(i, 1);
  EXPECT_EQ(
      OrDie(
          OrDie(Compile(Parse(text("f32[4000000]", "size=4000000 pad=3999999_0")))).Run({ones}))[0]
          .Real(3'999'999),
      4e6);
  for (const Backend backend : {Backend::kCpu, Backend::kGpuSim}) {
    for (const char* window :
         {"size=9x1 pad=8_0x0_0", "size=1x21 pad=0_0x20_0", "size=9x1 pad=0_8x0_0"}) {
      for (const bool strict : {false, true})
        ExpectCodeMatchesInterpreter(
            Parse(text("f32[9,21]", window)),
            {.strict_float = strict, .min_parallel_work = 1, .backend = backend});
    }
  }
}

TEST(CpuTest, TopKIsARoutine) {
  for (const char* op :
       {"topk(f32[70,300] parameter(0)), k=5", "topk(f32[3,7] parameter(0)), k=7, largest=false"}) {
    const Module module = Parse(absl::StrCat("main { ROOT r = ", op, "}"));
    EXPECT_EQ(
        std::get<CpuProgram>(OrDie(Compile(module.Clone())).compiled().program).routines.size(), 1);
    ExpectCodeMatchesInterpreter(module);
  }
}

TEST(CpuTest, ALoopsScalarsStayInRegistersUnlessAThreadReadsThem) {
  const std::string counting = absl::StrCat(
      Loop({"s32[64]"},
           "wide = s32[64] broadcast(i), dimensions={} ROOT r = tuple(next, add(a, wide))", 1000),
      "ENTRY main { loop = while(tuple(s32[] constant(0), s32[64] parameter(0))), "
      "condition=test, body=body ROOT r = get-tuple-element(loop), index=1 }");
  EXPECT_THAT(LlvmOf(counting), testing::Not(HasSubstr("store i32")));
  EXPECT_THAT(LlvmOf(counting, {.min_parallel_work = 1}), HasSubstr("store i32"));
  for (const int64_t work : {1, 1'000'000})
    ExpectCodeMatchesInterpreter(Parse(counting), {.min_parallel_work = work});
}

#ifdef __x86_64__
TEST(CpuTest, BeforeAvx512OnlyTheTailOfALoopIsMasked) {
  EXPECT_THAT(LlvmOf("main { ROOT r = not(s32[999] parameter(0)) }", {.processor = "x86-64-v3"}),
              testing::AllOf(HasSubstr("store <16 x i32>"), HasSubstr("masked.store")));
}
#endif

TEST(CpuTest, OverwritesOnlyTheArgumentsThatAreDonated) {
  const Executable executable =
      OrDie(Compile(Parse(R"(HloModule m, input_output_alias={ {}: (1, {}, may-alias) }
    main { ROOT r = add(s32[2] parameter(0), s32[2] parameter(1)) })")));
  Workspace workspace = OrDie(executable.NewWorkspace());
  ASSERT_THAT(workspace.SetArguments(Values({"s32[2] {1, 2}", "s32[2] {10, 20}"})), IsOk());
  ASSERT_THAT(workspace.Execute(), IsOk());
  EXPECT_THAT(Texts(OrDie(workspace.Arguments())),
              testing::ElementsAre("s32[2] {1, 2}", "s32[2] {11, 22}"));
}

TEST(CpuTest, ThreadsShareOneExecutable) {
  const Module module = Parse("main { x = s32[5000] parameter(0) ROOT r = multiply(x, x) }");
  const Executable executable = OrDie(Compile(module.Clone(), {{.min_parallel_work = 1}}));
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      const Leaves arguments = OrDie(RandomArguments(module, seed));
      const Leaves expected = OrDie(Interpret(module, arguments)).results;
      for (int run = 0; run < 50; ++run) ASSERT_EQ(OrDie(executable.Run(arguments)), expected);
    });
  }
}

TEST(CpuTest, RefusesAnUnknownProcessorAndARunThatCannotFit) {
  EXPECT_THAT(
      Compile(Parse("main { ROOT r = not(s32[] parameter(0)) }"), {{.processor = "abacus"}}),
      FailsWith("no processor abacus"));
  EXPECT_THAT(
      OrDie(Compile(Parse("main { ROOT r = f32[1000000,1000000] iota(), iota_dimension=0 }")))
          .Run({}),
      FailsWith("limit on memory"));
}

}  // namespace
}  // namespace hlov
