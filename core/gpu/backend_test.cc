#include "hlov/core/gpu/backend.h"

#include <absl/strings/match.h>
#include <absl/strings/substitute.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "hlov/core/gpu/accesses.h"
#include "hlov/core/gpu/counts.h"
#include "hlov/core/runtime/cuda/engine.h"
#include "hlov/core/runtime/cuda_sim/simulated_device.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;
using testing::Not;

const CodeOptions kSimulated{.backend = Backend::kGpuSim};

// No kernel of several blocks is run by one.
const CodeOptions kBlocksApart{.min_parallel_work = 1, .backend = Backend::kGpuSim};

constexpr const char* kTranspose =
    "main { ROOT r = s32[45,70]{1,0} transpose(s32[70,45]{1,0} parameter(0)), dimensions={1,0} }";

std::string Reduction(absl::string_view shape, absl::string_view dimensions) {
  return absl::Substitute(
      "$0 ENTRY main { x = s32[$1] parameter(0) ROOT r = reduce(multiply(x, x), s32[] "
      "constant(0)), dimensions={$2}, to_apply=sum }",
      Combiner("sum", "s32", "add"), shape, dimensions);
}

std::string Ptx(absl::string_view text, const std::string& processor = "") {
  const CodeOptions options{.processor = processor, .backend = Backend::kGpu};
  const Lowered lowered = OrDie(Lower(Parse(text), {options}));
  return std::get<gpu::Program>(
             OrDie(MakeTarget(options)->Build(lowered.module, lowered.plan)).program)
      .ptx;
}

size_t KernelCount(absl::string_view text) {
  return std::get<gpu::Program>(OrDie(Compile(Parse(text), {kBlocksApart})).compiled().program)
      .kernels.size();
}

std::pair<double, double> CountsOf(const std::string& text) {
  const Lowered lowered = OrDie(Lower(Parse(text), {kSimulated}));
  const CompiledModule compiled =
      OrDie(MakeTarget(kSimulated)->Build(lowered.module, lowered.plan));
  return {gpu::LaunchesInRun(std::get<gpu::Program>(compiled.program).steps),
          gpu::TrafficBytes(*lowered.module.entry())};
}

void ExpectClose(const Module& module, const Leaves& arguments, Tolerance tolerance) {
  EXPECT_EQ(
      FindDifference(OrDie(Interpret(module, arguments)).results,
                     OrDie(OrDie(Compile(module.Clone(), {kSimulated})).Run(arguments)), tolerance),
      std::nullopt)
      << module.entry()->root()->op_name();
}

TEST(GpuTest, LargeLoopsLoadAndStoreFourElementsAtOnce) {
  const std::string text =
      "main { x = s32[300,512] parameter(0) b = s32[300,512] broadcast(s32[512] parameter(1)), "
      "dimensions={1} ROOT r = add(x, b) }";
  EXPECT_THAT(Ptx(text), testing::AllOf(HasSubstr(".target sm_80"), HasSubstr("ld.global.nc.v4"),
                                        HasSubstr("st.global.v4")));
  EXPECT_THAT(Ptx(text, "sm_90"), HasSubstr(".target sm_90"));
  ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
}

TEST(GpuTest, APadInPlaceDoesNotReadWhatItsNeighboursWrite) {
  CodeOptions wide = kSimulated;
  wide.min_parallel_work = 1;
  for (const auto& [part, padding] :
       {std::pair("slice(x), slice={[0:3], [0:8]}", "0_2x0_0"),
        {"slice(x), slice={[0:5], [0:3]}", "0_0x0_5"},
        {"s32[1,8] broadcast(first_row), dimensions={1}", "0_4x0_0"}}) {
    // A sort is a kernel of its own, whose buffer the pad takes over.
    const Module module = Parse(absl::Substitute(R"(
      less { ROOT r = compare(s32[] parameter(0), s32[] parameter(1)), direction=LT }
      ENTRY main {
        x = sort(s32[5,8] parameter(0)), dimensions={1}, to_apply=less
        first_row = slice(s32[40] reshape(x)), slice={[0:8]}
        part = $0
        ROOT r = pad(part, s32[] constant(1)), padding=$1
      })",
                                                 part, padding));
    ExpectCodeMatchesInterpreter(module, kSimulated);
    ExpectCodeMatchesInterpreter(module, wide);
  }
}

TEST(GpuTest, TransposesGoThroughTiles) {
  EXPECT_THAT(Ptx(kTranspose), testing::AllOf(HasSubstr("st.shared"), HasSubstr("bar.sync")));
  ExpectCodeMatchesInterpreter(Parse(kTranspose), kSimulated);
}

TEST(GpuTest, ReducesRowsWithShufflesAndColumnsThroughSharedMemory) {
  EXPECT_THAT(Ptx(Reduction("5,700", "1")), HasSubstr("shfl.sync.down"));
  EXPECT_THAT(Ptx(Reduction("100,37", "0")),
              testing::AllOf(HasSubstr("st.shared"), Not(HasSubstr("shfl"))));
  EXPECT_EQ(KernelCount(Reduction("20000", "0")), 2);
  for (const auto& [shape, dimensions] : {std::pair("5,700", "1"),
                                          {"70,19", "1"},
                                          {"100,37", "0"},
                                          {"1200,3", "0"},
                                          {"20000", "0"},
                                          {"9,5,33", "0,2"}})
    ExpectCodeMatchesInterpreter(Parse(Reduction(shape, dimensions)), kSimulated);
}

// Like a softmax, it has two reductions with an array between them.
std::string Normalization(absl::string_view rows, absl::string_view columns) {
  return absl::Substitute(R"($0 $1 ENTRY main {
      x = s32[$2,$3] parameter(0)
      largest = reduce(x, s32[] constant(-2147483648)), dimensions={1}, to_apply=top
      all_largest = s32[$2,$3] broadcast(largest), dimensions={0}
      y = divide(x, all_largest)
      total = reduce(y, s32[] constant(0)), dimensions={1}, to_apply=sum
      all_total = s32[$2,$3] broadcast(total), dimensions={0}
      ROOT r = subtract(y, all_total) })",
                          Combiner("sum", "s32", "add"), Combiner("top", "s32", "maximum"), rows,
                          columns);
}

TEST(GpuTest, ANormalizationIsOneKernel) {
  EXPECT_EQ(KernelCount(Normalization("512", "256")), 1);
  EXPECT_THAT(Ptx(Normalization("512", "256")), HasSubstr("shfl.sync.down"));
  for (const auto& [rows, columns] : {std::pair("7", "300"), {"6", "5"}})
    ExpectCodeMatchesInterpreter(Parse(Normalization(rows, columns)), kBlocksApart);
}

TEST(GpuTest, SmallKernelsPassTheirArraysInSharedMemory) {
  const std::string text = Normalization("3", "40");
  EXPECT_EQ(CountsOf(text), std::pair(1.0, 2.0 * 3 * 40 * 4));
  ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
}

TEST(GpuTest, AWholeSumSharesItsPassOverMemory) {
  const std::string text =
      Combiner("sum", "s32", "add") + R"(ENTRY main { y = negate(s32[32768] parameter(0))
    total = reduce(y, s32[] constant(0)), dimensions={0}, to_apply=sum
    ROOT r = tuple(y, total) })";
  EXPECT_LT(CountsOf(text).second, 2.01 * 4 * 32768);
  ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
}

TEST(GpuTest, ALoopSumsAndUpdatesItsStateInOnePass) {
  const std::string text = Combiner("sum", "s32", "add") + R"(
    more {
      state = (s32[], s32[4096], s32[]) parameter(0)
      i = get-tuple-element(state), index=0
      ROOT r = compare(i, s32[] constant(3)), direction=LT
    }
    step {
      state = (s32[], s32[4096], s32[]) parameter(0)
      i = get-tuple-element(state), index=0
      x = get-tuple-element(state), index=1
      next = multiply(x, x)
      total = reduce(x, s32[] constant(0)), dimensions={0}, to_apply=sum
      ROOT r = tuple(add(i, s32[] constant(1)), next, total)
    }
    ENTRY main {
      zero = s32[] constant(0)
      ROOT r = while(tuple(zero, s32[4096] parameter(0), zero)), condition=more, body=step
    })";
  // The argument is copied, and then each trip reads and writes the array once.
  EXPECT_LT(CountsOf(text).second, 1.01 * (1 + 3) * 2 * 4 * 4096);
  ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
}

TEST(GpuTest, ALoopThatSortsItsStateIsOneLaunch) {
  const std::string text = R"(
    less { ROOT r = compare(s32[] parameter(0), s32[] parameter(1)), direction=LT }
    more {
      i = get-tuple-element((s32[], s32[50]) parameter(0)), index=0
      ROOT r = compare(i, s32[] constant(9)), direction=LT
    }
    step {
      state = (s32[], s32[50]) parameter(0)
      i = get-tuple-element(state), index=0
      x = get-tuple-element(state), index=1
      sorted = sort(multiply(x, x)), dimensions={0}, to_apply=less
      ROOT r = tuple(add(i, s32[] constant(1)), sorted)
    }
    ENTRY main {
      ROOT r = while(tuple(s32[] constant(0), s32[50] parameter(0))), condition=more, body=step
    })";
  EXPECT_EQ(CountsOf(text).first, 1);
  ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
}

// Causal, with the keys major in the weights, as JAX has them. `results` may name more than `r`.
std::string Attention(absl::string_view type, int rows, int keys, absl::string_view results = "r") {
  return absl::Substitute(R"($0 $1 ENTRY main {
      scores = f32[2,$3,$4] dot($2[2,$3,20] parameter(0), $2[$4,2,20] parameter(1)), lhs_batch_dims={0},
        rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
      row = s32[2,$3,$4] iota(), iota_dimension=1
      key = s32[2,$3,$4] iota(), iota_dimension=2
      seen = compare(key, row), direction=LE
      never = f32[2,$3,$4] broadcast(f32[] constant(-1e30)), dimensions={}
      masked = select(seen, scores, never)
      largest = reduce(masked, f32[] constant(-inf)), dimensions={2}, to_apply=top
      all_largest = f32[2,$3,$4] broadcast(largest), dimensions={0,1}
      e = exponential(subtract(masked, all_largest))
      total = reduce(e, f32[] constant(0)), dimensions={2}, to_apply=sum
      all_total = f32[2,$3,$4] broadcast(total), dimensions={0,1}
      weights = transpose($2[2,$3,$4] convert(divide(e, all_total))), dimensions={0,2,1}
      r = dot($2[2,$4,18] parameter(2), weights), lhs_batch_dims={0}, rhs_batch_dims={0},
        lhs_contracting_dims={1}, rhs_contracting_dims={1}
      ROOT all = tuple($5) })",
                          Combiner("sum", "f32", "add"), Combiner("top", "f32", "maximum"), type,
                          rows, keys, results);
}

TEST(GpuTest, LongAttentionNeverStoresItsScores) {
  const std::string text = Attention("f32", 32768, 32768);
  EXPECT_EQ(CountsOf(text), std::pair(1.0, 4.0 * 2 * 32768 * (20 + 20 + 18 + 18)));
  // A weight that is also read elsewhere needs its scores.
  EXPECT_GT(CountsOf(Attention("f32", 32768, 32768, "r, total")).second, 4.0 * 2 * 32768 * 32768);
}

TEST(GpuTest, AttentionAgreesWithTheInterpreter) {
  for (const auto& [type, tolerance] : {std::pair("f32", 1e-4), {"bf16", 1e-2}}) {
    const Module module = Parse(Attention(type, /*rows=*/70, /*keys=*/67));
    const Leaves arguments = OrDie(RandomArguments(module, 1, ValueRange::kModerate));
    const Executable executable = OrDie(
        Compile(module.Clone(),
                {{.min_parallel_work = 1, .min_library_work = 1, .backend = Backend::kGpuSim}}));
    EXPECT_THAT(std::get<gpu::Program>(executable.compiled().program).routines, testing::IsEmpty());
    EXPECT_EQ(FindDifference(OrDie(Interpret(module, arguments)).results,
                             OrDie(executable.Run(arguments)),
                             {.relative = tolerance, .absolute = tolerance}),
              std::nullopt);
  }
}

TEST(GpuTest, AChainOfStagesReusesItsMemory) {
  std::string body = "x0 = s32[128,4096] parameter(0) zero = s32[] constant(0)";
  for (int i = 0; i < 12; ++i) {
    absl::SubstituteAndAppend(&body, R"(
      total$0 = reduce(x$0, zero), dimensions={1}, to_apply=sum
      spread$0 = s32[128,4096] broadcast(total$0), dimensions={0}
      x$1 = divide(x$0, spread$0))",
                              i, i + 1);
  }
  const Executable executable =
      OrDie(Compile(Parse(absl::StrCat(Combiner("sum", "s32", "add"), "ENTRY main { ", body, " }")),
                    {kSimulated}));
  const auto& program = std::get<gpu::Program>(executable.compiled().program);
  EXPECT_EQ(program.kernels.size(), 1);
  EXPECT_LT(program.arena_bytes, 128 * 4096);
}

TEST(GpuTest, ThinDotsHaveTeams) {
  for (const auto& [lhs, rhs] : {std::pair("s32[20000]", "s32[20000]"),
                                 {"s32[7,300]", "s32[300]"},
                                 {"s32[300]", "s32[300,40]"}}) {
    const bool lhs_is_matrix = absl::StrContains(lhs, ",");
    const std::string text = absl::Substitute(
        "main { ROOT r = dot($0 parameter(0), $1 parameter(1)), lhs_contracting_dims={$2}, "
        "rhs_contracting_dims={0} }",
        lhs, rhs, lhs_is_matrix ? 1 : 0);
    EXPECT_THAT(Ptx(text), HasSubstr("bar.sync")) << text;
    ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
  }
}

double ThreadSteps(absl::string_view text, const CodeOptions& options = kSimulated) {
  const Executable executable = OrDie(Compile(Parse(text), {options}));
  return std::get<gpu::Program>(executable.compiled().program).thread_steps;
}

TEST(GpuTest, CountsTheStepsOfAThreadThatSumsInOrder) {
  const std::string text = Combiner("sum", "f32", "add") + R"(ENTRY main {
    ROOT r = reduce(f32[3,70,100] parameter(0), f32[] constant(0)), dimensions={1,2}, to_apply=sum })";
  EXPECT_EQ(ThreadSteps(text, {.strict_float = true, .backend = Backend::kGpuSim}), 7000);
  EXPECT_LT(ThreadSteps(text), 100);
}

TEST(GpuTest, ThinConvolutionsAndLargeWindowsHaveTeams) {
  for (const char* op : {
           "convolution(x, s32[2,39,49,3] parameter(1)), dim_labels=f01b_i01o->01bf, "
           "window={size=39x49 pad=1_0x0_2}",
           "convolution(x, s32[20,30,1,6] parameter(1)), dim_labels=b01f_01io->b01f, "
           "window={size=20x30 stride=30x40 lhs_dilate=1x2 rhs_reversal=1x0}, "
           "feature_group_count=3",
           "reduce-window(x, s32[] constant(0)), window={size=1x20x25x1 stride=1x19x1x1 "
           "rhs_dilate=1x1x2x1}, to_apply=sum",
           "reduce-window(x, s32[] constant(7)), window={size=1x39x50x3}, to_apply=top",
       }) {
    const std::string text =
        absl::StrCat(Combiner("sum", "s32", "add"), Combiner("top", "s32", "maximum"),
                     "ENTRY main { x = s32[2,40,50,3] parameter(0) ROOT r = ", op, " }");
    EXPECT_LT(ThreadSteps(text), 100) << op;
    ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
  }
}

TEST(GpuTest, LongScansAreTreesOfChunks) {
  for (const auto& [shape, window] :
       {std::pair("1,260", "size=1x260 pad=0_0x259_0"), {"260,2", "size=260x1 pad=0_259x0_0"}}) {
    const std::string text = absl::Substitute(
        "$0 ENTRY main { ROOT r = reduce-window(s32[$1] parameter(0), s32[] constant(0)), "
        "window={$2}, to_apply=sum }",
        Combiner("sum", "s32", "add"), shape, window);
    // The levels of so small a tree take turns in one kernel.
    EXPECT_THAT(Ptx(text), HasSubstr("bar.sync"));
    ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
    ExpectCodeMatchesInterpreter(Parse(text), kBlocksApart);
  }
}

TEST(GpuTest, ScattersWithAtomics) {
  const auto text = [](const char* type, const char* combiner) {
    return absl::Substitute(
        R"($0 ENTRY main { ROOT r = scatter($1[5,3] parameter(0), s32[300] parameter(1), $1[300,3] parameter(2)),
        update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=f })",
        Combiner("f", type, combiner), type);
  };
  EXPECT_THAT(Ptx(text("f32", "add")), HasSubstr("atom.global.add.f32"));
  EXPECT_THAT(Ptx(text("s8", "xor")), HasSubstr(".cas."));
  for (const auto& [type, combiner] : {std::pair("f32", "add"),
                                       {"s8", "xor"},
                                       {"f16", "maximum"},
                                       {"u64", "add"},
                                       {"c128", "add"}})
    ExpectCodeMatchesInterpreter(Parse(text(type, combiner)), kSimulated);
}

TEST(GpuTest, SortsStablyWithinAndAcrossTiles) {
  for (const char* shape : {"1,1100", "3,520", "90,7", "4,1"}) {
    ExpectCodeMatchesInterpreter(Parse(absl::Substitute(R"(
      less { x = s32[] parameter(0) y = s32[] parameter(1) p = s16[] parameter(2) q = s16[] parameter(3) ROOT r = compare(x, y), direction=LT }
      ENTRY main { places = s16[$0] iota(), iota_dimension=1
        ROOT r = sort(negate(s32[$0] parameter(0)), places), dimensions={1}, is_stable=true, to_apply=less })",
                                                        shape)),
                                 kSimulated);
  }
}

std::string SortByKey(absl::string_view type, absl::string_view shape,
                      absl::string_view order = "LT") {
  return absl::Substitute(R"(
    less { x = $0[] parameter(0) y = $0[] parameter(1) p = s32[] parameter(2) q = s32[] parameter(3)
      ROOT r = compare(x, y), direction=$2 }
    ENTRY main { places = s32[$1] iota(), iota_dimension=1
      ROOT r = sort($0[$1] parameter(0), places), dimensions={1}, is_stable=true, to_apply=less })",
                          type, shape, order);
}

TEST(GpuTest, SortsLongRowsByRadix) {
  // Eight passes of three launches, the iota, the keys, the gather, and a copy onto the iota.
  EXPECT_EQ(CountsOf(SortByKey("s32", "1,1000000")).first, 8 * 3 + 4);
  ExpectCodeMatchesInterpreter(Parse(SortByKey("u8", "1,16500")), kSimulated);
  for (const auto& [type, order] : {std::pair("s16", "GT"),
                                    {"u64", "LT"},
                                    {"f32", "LT, type=TOTALORDER"},
                                    {"bf16", "GT, type=TOTALORDER"}})
    ExpectCodeMatchesInterpreter(Parse(SortByKey(type, "3,37", order)), kBlocksApart);
}

std::string TopK(absl::string_view array, int k, bool largest = true) {
  return absl::Substitute("main { ROOT r = topk($0 parameter(0)), k=$1, largest=$2 }", array, k,
                          largest);
}

TEST(GpuTest, FindsTheTopKWithoutSorting) {
  EXPECT_EQ(CountsOf(TopK("f32[64,50257]", 8)).first, 2);
  for (const std::string& text :
       {TopK("f32[2,2500]", 5), TopK("s8[3,70]", 7, /*largest=*/false), TopK("bf16[2,2,33]", 1),
        TopK("u32[9]", 9), TopK("f16[4,1]", 1)}) {
    ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
    ExpectCodeMatchesInterpreter(Parse(text), kBlocksApart);
  }
}

TEST(GpuTest, TransformsLengthsWithLargeAndRepeatedFactors) {
  for (const char* op :
       {"c128[2,11,96] fft(c128[2,11,96] parameter(0)), fft_type=FFT, fft_length={11,96}",
        "c128[3,18] fft(f64[3,35] parameter(0)), fft_type=RFFT, fft_length={35}",
        "f64[6,10] fft(c128[6,6] parameter(0)), fft_type=IRFFT, fft_length={6,10}"}) {
    const Module module = Parse(absl::StrCat("main { ROOT r = ", op, "}"));
    ExpectClose(module, OrDie(RandomArguments(module, 1)), {.absolute = 1e-10});
  }
}

TEST(GpuTest, ComplexFunctionsAgreeWithTheInterpreterAlsoOnTheirCuts) {
  Random random(1);
  const Shape shape = Shape::Array(ElementType::kC128, {300});
  Leaves arguments = {RandomLiteral(shape, ValueRange::kModerate, random),
                      RandomLiteral(shape, ValueRange::kModerate, random)};
  int64_t next = 0;
  for (const double size : {1e-9, 0.5, 3.0, 40.0, -1e-9, -0.5, -3.0, -40.0}) {
    for (const double zero : {0.0, -0.0}) {
      arguments[0].SetComplex(next++, {size, zero});
      arguments[0].SetComplex(next++, {zero, size});
    }
  }
  for (const OpInfo& op : kOps) {
    if (!IsElementwise(op.opcode) ||
        (op.operand_kinds != kInexact && op.opcode != Opcode::kDivide &&
         op.opcode != Opcode::kPower && op.opcode != Opcode::kAbs && op.opcode != Opcode::kSign))
      continue;
    ExpectClose(
        Parse(absl::StrCat("main { a = c128[300] parameter(0) b = c128[300] parameter(1) ROOT r = ",
                           op.name, op.operand_count == 1 ? "(a) }" : "(a, b) }")),
        arguments, {.relative = 1e-11, .absolute = 1e-14});
  }
}

// Gives the first result of the last of several runs.
absl::StatusOr<Literal> RunOn(const gpu::Device& device, const Executable& executable,
                              const Leaves& arguments, int runs, const RunOptions& options = {}) {
  const auto& program = std::get<gpu::Program>(executable.compiled().program);
  HLOV_ASSIGN_OR_RETURN(const auto engine, gpu::MakeEngine(executable.layout(), program, device));
  HLOV_ASSIGN_OR_RETURN(const auto session, engine->NewSession());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ExecutableLayout::Port& port = executable.layout().arguments[i];
    HLOV_RETURN_IF_ERROR(session->Write(
        port.allocation, [&](std::byte* data) { arguments[i].ToMemory(port.shape, data); }));
  }
  for (int run = 0; run < runs; ++run) HLOV_RETURN_IF_ERROR(session->Execute(options));
  const ExecutableLayout::Port& port = executable.layout().results[0];
  Leaves results;
  HLOV_RETURN_IF_ERROR(session->Read(port.allocation, [&](std::byte* data) {
    results.push_back(Literal::FromMemory(port.shape, data));
  }));
  return results[0];
}

TEST(GpuTest, ABrokenCaptureFallsBackToLaunches) {
  static int broken = 0;
  struct DisturbedDevice : gpu::SimulatedDevice {
    DisturbedDevice() {
      calls.end_capture.function = [](gpu::Handle stream, gpu::Handle* graph) {
        ++broken;
        constexpr int kCaptureInvalidated = 901;
        EXPECT_TRUE(gpu::SimulatedDevice().driver().end_capture(stream, graph).ok());
        return kCaptureInvalidated;
      };
    }
    const gpu::Driver& driver() const override { return calls; }
    gpu::Driver calls = gpu::SimulatedDevice().driver();
  } device;
  const Module module = Parse(Reduction("20000", "0"));
  const Leaves arguments = OrDie(RandomArguments(module, 1));
  const Executable executable = OrDie(Compile(module.Clone(), {kBlocksApart}));
  std::set<std::string> fallbacks;
  EXPECT_EQ(OrDie(RunOn(device, executable, arguments, /*runs=*/3, {.fallbacks = &fallbacks})),
            OrDie(Interpret(module, arguments)).results[0]);
  EXPECT_GT(broken, 0);
  EXPECT_THAT(fallbacks, testing::ElementsAre(testing::HasSubstr("could not be captured")));
}

gpu::SimulatedCalls CallsOfOneRun(const std::string& text, const Leaves& arguments,
                                  const Leaves& expected, const CodeOptions& options = kSimulated) {
  Workspace workspace = OrDie(OrDie(Compile(Parse(text), {options})).NewWorkspace());
  EXPECT_THAT(workspace.SetArguments(arguments), IsOk());
  gpu::CallsToSimulatedDriver() = {};
  EXPECT_THAT(workspace.Execute(), IsOk());
  const gpu::SimulatedCalls calls = gpu::CallsToSimulatedDriver();
  EXPECT_EQ(OrDie(workspace.Results()), expected);
  return calls;
}

// The counter starts at `start`. Each trip reverses the array and adds one to it.
std::string ReversingLoop(int elements, int trips, const char* start = "s32[] constant(0)") {
  const std::string array = absl::StrCat("s32[", elements, "]");
  return absl::Substitute(
      R"($0 ENTRY main {
      n = s32[] parameter(0)
      x = $1 iota(), iota_dimension=0
      loop = while(tuple($2, x)), condition=test, body=body
      y = get-tuple-element(loop), index=1
      ROOT r = slice(y), slice={[0:2]} })",
      Loop({array},
           absl::Substitute(R"(ones = $0 broadcast(s32[] constant(1)), dimensions={}
          reversed = reverse(a), dimensions={0}
          ROOT r = tuple(next, add(reversed, ones)))",
                            array),
           trips),
      array, start);
}

// A call of a library keeps a loop on the host. Each trip swaps the rows of a matrix.
std::string SwappingLoop(int trips, const char* start = "s32[] constant(0)") {
  return absl::Substitute(
      R"($0 ENTRY main {
      n = s32[] parameter(0)
      loop = while(tuple($1, f32[2,2] constant({{1,2},{3,4}}))), condition=test, body=body
      ROOT r = get-tuple-element(loop), index=1 })",
      Loop(
          {"f32[2,2]"},
          R"(swapped = dot(f32[2,2] constant({{0,1},{1,0}}), a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        ROOT r = tuple(next, swapped))",
          trips),
      start);
}

TEST(GpuTest, ALoopWithAKnownCountNeverWaitsAndReplaysGraphs) {
  const CodeOptions options{.min_library_work = 1, .backend = Backend::kGpuSim};
  const Leaves arguments = Values({"s32[] 0"});
  const Leaves expected = Values({"f32[2,2] {{3, 4}, {1, 2}}"});
  const gpu::SimulatedCalls known = CallsOfOneRun(SwappingLoop(601), arguments, expected, options);
  EXPECT_EQ(known.waits, 1);
  EXPECT_GT(known.graph_launches, 0);
  EXPECT_GT(CallsOfOneRun(SwappingLoop(601, "n"), arguments, expected, options).waits, 600);
}

TEST(GpuTest, ALargerLoopIsOneCooperativeGrid) {
  const Leaves arguments = Values({"s32[] 0"});
  const Leaves expected = Values({"s32[2] {20, 21}"});
  // With one ahead of the loop, and one after it.
  EXPECT_EQ(CallsOfOneRun(ReversingLoop(2100, 20), arguments, expected).launches, 3);
  EXPECT_EQ(CallsOfOneRun(ReversingLoop(2100, 20, "n"), arguments, expected).launches, 3);
  EXPECT_THAT(Ptx(ReversingLoop(2100, 20)), HasSubstr("fence.sc.gpu"));
}

TEST(GpuTest, ASmallLoopIsOneKernel) {
  const Leaves arguments = Values({"s32[] 0"});
  EXPECT_EQ(CallsOfOneRun(ReversingLoop(600, 50), arguments, Values({"s32[2] {50, 51}"})).launches,
            1);
  // The host looks at a condition that it does not know after 1,024 trips.
  const gpu::SimulatedCalls unknown =
      CallsOfOneRun(ReversingLoop(4, 2500, "n"), arguments, Values({"s32[2] {2500, 2501}"}));
  EXPECT_EQ(unknown.waits, 3 + 1);
}

TEST(GpuTest, IndependentKernelsShareALaunch) {
  const std::string text = R"(main {
    ROOT r = tuple(negate(s32[3000] parameter(0)), not(s32[5000] parameter(1)), abs(s16[7] parameter(2))) })";
  EXPECT_EQ(CountsOf(text), std::pair(1.0, 2.0 * (12000 + 20000 + 14)));
  ExpectCodeMatchesInterpreter(Parse(text), kSimulated);
}

TEST(GpuTest, CountsTakeInEachKnownTrip) {
  constexpr int kTooManyForOneGrid = 4'000'000;
  const auto [launches, bytes] = CountsOf(ReversingLoop(kTooManyForOneGrid, 100));
  const auto [more_launches, more_bytes] = CountsOf(ReversingLoop(kTooManyForOneGrid, 110));
  // A trip reverses the array into a second buffer, copies it back and counts.
  EXPECT_EQ(more_launches - launches, 10 * 3);
  EXPECT_EQ(more_bytes - bytes, 10 * (4.0 * 4 * kTooManyForOneGrid + 8));
}

TEST(GpuTest, AFalseTripCountInTheInputIsNotTrusted) {
  CallsOfOneRun(
      Loop({"s32[]"}, "ROOT r = tuple(next, add(a, a))") + R"(ENTRY main { n = s32[] parameter(0)
    ROOT loop = while(tuple(n, s32[] constant(1))), condition=test, body=body, backend_config={"known_trip_count":{"n":"9"}} })",
      Values({"s32[] 0"}), Values({"s32[] 3", "s32[] 8"}));
}

// ---- The simulator catches faults.

absl::Status RunTampered(const Lowered& lowered, absl::FunctionRef<void(llvm::Instruction&)> tamper,
                         const CodeOptions& options = kSimulated) {
  llvm::LLVMContext context;
  llvm::Module code("test", context);
  CompiledModule compiled = OrDie(gpu::EmitProgram(lowered.module, lowered.plan, options, code));
  for (llvm::Function& function : code) {
    for (llvm::Instruction& op : llvm::make_early_inc_range(llvm::instructions(function)))
      tamper(op);
  }
  HLOV_RETURN_IF_ERROR(gpu::AddSimulation(code, std::get<gpu::Program>(compiled.program)));
  return OrDie(Executable::Create(std::move(compiled), Backend::kGpuSim))
      .Run(OrDie(RandomArguments(lowered.module, 1)))
      .status();
}

bool IsBarrier(const llvm::Instruction& op) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
  return call && call->getIntrinsicID() == llvm::Intrinsic::nvvm_barrier0;
}

// Removes each barrier in turn, and gives how many of those runs the simulator lets pass.
int UnnoticedBarriers(const std::string& text, const CodeOptions& options) {
  const Lowered lowered = OrDie(Lower(Parse(text), {options}));
  int barriers = 0;
  EXPECT_THAT(
      RunTampered(
          lowered, [&](llvm::Instruction& op) { barriers += IsBarrier(op) ? 1 : 0; }, options),
      IsOk());
  EXPECT_GT(barriers, 0);
  int unnoticed = 0;
  for (int removed = 0; removed < barriers; ++removed) {
    int seen = 0;
    const auto remove_one = [&](llvm::Instruction& op) {
      if (IsBarrier(op) && seen++ == removed) op.eraseFromParent();
    };
    const absl::Status outcome = RunTampered(lowered, remove_one, options);
    if (!absl::StrContains(outcome.message(), "in a race")) ++unnoticed;
  }
  return unnoticed;
}

TEST(GpuSimTest, CatchesEachMissingBarrier) {
  EXPECT_EQ(UnnoticedBarriers(kTranspose, kBlocksApart), 0);
  EXPECT_EQ(UnnoticedBarriers(TopK("f32[2,16]", 4), kBlocksApart), 0);
  // Each pass has one after the scores, one after its ops, and two in each product.
  EXPECT_EQ(UnnoticedBarriers(Attention("f32", /*rows=*/20, /*keys=*/65), kBlocksApart), 0);
  // In each of these, one barrier ends a kernel and so orders nothing.
  EXPECT_EQ(UnnoticedBarriers(Reduction("5,700", "1"), kBlocksApart), 1);
  EXPECT_EQ(UnnoticedBarriers(
                R"(less { ROOT r = compare(u8[] parameter(0), u8[] parameter(1)), direction=LT }
    ENTRY main { ROOT r = sort(u8[300] parameter(0)), dimensions={0}, to_apply=less })",
                kBlocksApart),
            1);
}

// Some barriers here lie between parts that share nothing.
TEST(GpuSimTest, CatchesMissingBarriersBetweenStagesAndTrips) {
  const auto remove_all = [](llvm::Instruction& op) {
    if (IsBarrier(op)) op.eraseFromParent();
  };
  for (const auto& [text, options] :
       {std::pair(Normalization("7", "300"), kBlocksApart), {ReversingLoop(600, 5), kSimulated}}) {
    const Lowered lowered = OrDie(Lower(Parse(text), {options}));
    EXPECT_THAT(RunTampered(lowered, [](llvm::Instruction&) {}, options), IsOk());
    EXPECT_THAT(RunTampered(lowered, remove_all, options), FailsWith("in a race"));
  }
}

TEST(GpuSimTest, CatchesEachMissingBarrierOfAGrid) {
  const Lowered lowered = OrDie(Lower(Parse(ReversingLoop(2100, 3)), {kSimulated}));
  for (const int removed : {0, 1}) {
    int seen = 0;
    const auto remove_one = [&](llvm::Instruction& op) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&op);
      if (call && call->getCalledOperand()->getName() == gpu::kGridBarrier && seen++ == removed)
        op.eraseFromParent();
    };
    EXPECT_THAT(RunTampered(lowered, remove_one), FailsWith("of a buffer in a race"));
    EXPECT_EQ(seen, 2);
  }
}

TEST(GpuSimTest, CatchesAKernelThatRacesWithItselfInPlace) {
  Lowered lowered = OrDie(Lower(
      Parse("main { ROOT r = reverse(s32[600] parameter(0)), dimensions={0} }"), {kSimulated}));
  EXPECT_THAT(RunTampered(lowered, [](llvm::Instruction&) {}), IsOk());
  for (BufferPlan::Slice& slice : lowered.plan.slices) slice.allocation = 0;
  EXPECT_THAT(RunTampered(lowered, [](llvm::Instruction&) {}),
              FailsWith("of a buffer in a race with thread"));
}

TEST(GpuSimTest, CatchesAMissingBoundsGuard) {
  const auto drop_guard = [](llvm::Instruction& op) {
    if (op.getName() == "in_bounds")
      op.replaceAllUsesWith(llvm::ConstantInt::getTrue(op.getContext()));
  };
  EXPECT_THAT(RunTampered(OrDie(Lower(Parse("main { ROOT r = negate(s32[257] parameter(0)) }"),
                                      {kSimulated})),
                          drop_guard),
              FailsWith("out of bounds: it has 1028 bytes"));
}

TEST(GpuSimTest, CatchesAFalsePromiseOfUniqueIndices) {
  const Executable executable =
      OrDie(Compile(Parse(Combiner("sum", "s32", "add") + R"(ENTRY main { x = s32[2] parameter(0)
    ROOT r = scatter(x, x, x), update_window_dims={}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, unique_indices=true, to_apply=sum })"),
                    {kSimulated}));
  EXPECT_THAT(executable.Run(Values({"s32[2] {0, 1}"})), IsOk());
  EXPECT_THAT(executable.Run(Values({"s32[2] {1, 1}"})), FailsWith("in a race"));
}

}  // namespace
}  // namespace hlov
