#include "hlov/core/runtime/executable.h"

#include <thread>

#include "hlov/core/base/files.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

// The first argument is donated to the first result.
constexpr const char* kStep = R"(HloModule step, input_output_alias={ {0}: (0, {}, may-alias) }
  main { x = s32[3] parameter(0) y = s32[3] parameter(1) sum = add(x, y) back = reverse(sum), dimensions={0} ROOT r = tuple(sum, multiply(back, y)) })";

TEST(RunInPlaceTest, WritesIntoTheCallersBuffersAndOverADonatedArgument) {
  std::vector<int32_t> x = {1, 2, 3};
  const std::vector<int32_t> y = {10, 20, 30};
  std::vector<int32_t> out(3);
  ASSERT_THAT(OrDie(Compile(Parse(kStep))).RunInPlace({x, y}, {x, out}), IsOk());
  EXPECT_THAT(x, ElementsAre(11, 22, 33));
  EXPECT_THAT(out, ElementsAre(330, 440, 330));
}

TEST(RunInPlaceTest, RefusesBuffersThatCouldGiveAWrongResult) {
  const Executable executable = OrDie(Compile(Parse(kStep)));
  std::vector<int32_t> x(3);
  std::vector<int32_t> y(4);
  std::vector<int32_t> out(3);
  const std::vector<int32_t> fixed(3);
  const Buffer head(y.data(), 3);
  EXPECT_THAT(executable.RunInPlace({x}, {x, out}), FailsWith("has 2 arguments, but is given 1"));
  EXPECT_THAT(executable.RunInPlace({x, y}, {x, out}),
              FailsWith("argument 1, s32[3]{0}, takes 12 bytes, but is given 16"));
  EXPECT_THAT(executable.RunInPlace({x, fixed}, {head, out}),
              FailsWith("must be the buffer of the argument that is donated"));
  EXPECT_THAT(executable.RunInPlace({fixed, x}, {fixed, out}),
              FailsWith("gets written, but is const"));
  EXPECT_THAT(executable.RunInPlace({x, x}, {x, out}), FailsWith("overlaps"));
  EXPECT_THAT(executable.RunInPlace({x, head}, {x, Buffer(y.data() + 1, 3)}),
              FailsWith("overlaps"));
  EXPECT_THAT(
      executable.RunInPlace({x, Buffer(reinterpret_cast<char*>(y.data()) + 1, 12)}, {x, out}),
      FailsWith("not aligned"));
}

// Nothing else may be put in a buffer that is only as large as its array.
TEST(RunInPlaceTest, ThePortsOfGeneratedModulesFillTheirAllocations) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Lowered lowered = OrDie(Lower(GenerateModule(seed)));
    for (const BufferPlan::Slice& slice : lowered.plan.slices) {
      const BufferPlan::Allocation& allocation = lowered.plan.allocations[slice.allocation];
      if (allocation.kind != BufferPlan::Allocation::Kind::kTemporary)
        EXPECT_EQ(std::pair(slice.offset, slice.size), std::pair(int64_t{0}, allocation.size))
            << seed;
    }
  }
}

TEST(RunInPlaceTest, ManyThreadsShareOneExecutableAndThePool) {
  constexpr int kSize = 4099;
  const Executable executable = OrDie(
      Compile(Parse(Loop({"s32[4099]"},
                         "back = reverse(a), dimensions={0} ROOT r = tuple(next, add(a, back))") +
                    "ENTRY main { loop = while(tuple(s32[] constant(0), s32[4099] parameter(0))), "
                    "condition=test, body=body ROOT r = get-tuple-element(loop), index=1 }"),
              {{.min_parallel_work = 1}}));
  ThreadPool pool(3);
  std::vector<std::jthread> threads;
  for (int32_t id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      const std::vector<int32_t> in(kSize, id);
      for (int run = 0; run < 20; ++run) {
        std::vector<int32_t> out(kSize);
        EXPECT_THAT(executable.RunInPlace({in}, {out}, {.pool = &pool}), IsOk());
        EXPECT_EQ(absl::c_count(out, 8 * id), kSize);
      }
    });
  }
}

TEST(ExecutableFileTest, GeneratedModulesRunTheSameAfterSavingAndLoading) {
  const ScratchFolder folder;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    const Backend backend = seed % 2 == 0 ? Backend::kCpu : Backend::kGpuSim;
    const Module module = GenerateModule(seed);
    const Leaves arguments = OrDie(RandomArguments(module, seed));
    const auto observe = [&](const Executable& executable) {
      RecordingHost host;
      Leaves results = OrDie(executable.Run(arguments, {.host = &host}));
      return Observation{std::move(results), host.events()};
    };
    const Executable original =
        OrDie(Compile(module.Clone(), {{.min_library_work = 1, .backend = backend}}));
    ASSERT_THAT(original.Save(folder.path() / "m.hlovx"), IsOk());
    const Executable loaded = OrDie(Executable::Load(folder.path() / "m.hlovx", backend));
    EXPECT_EQ(FindDifference(observe(original), observe(loaded)), std::nullopt) << seed;
    EXPECT_EQ(
        Serialize(loaded.compiled()),
        Serialize(OrDie(Compile(module.Clone(), {{.min_library_work = 1, .backend = backend}}))
                      .compiled()))
        << seed;
  }
}

TEST(ExecutableFileTest, SaysWhatIsWrongWithAFile) {
  CompiledModule compiled = OrDie(Compile(Parse(kStep))).compiled();
  const std::string file = Serialize(compiled);
  for (size_t at = 0; at < file.size(); at += 7) {
    EXPECT_FALSE(Deserialize(file.substr(0, at)).ok()) << at;
    std::string flipped = file;
    flipped[at] ^= 1;
    EXPECT_FALSE(Deserialize(flipped).ok()) << at;
  }
  std::string later = file;
  ++later[later.find('\n') + 1];
  EXPECT_THAT(Deserialize(later), FailsWith("needs a later hlov"));
  EXPECT_THAT(Executable::Create(compiled, Backend::kGpuSim), FailsWith("compiled for the CPU"));
  std::get<CpuProgram>(compiled.program).code.features.emplace_back("avx9000");
  EXPECT_THAT(Executable::Create(compiled), FailsWith("needs avx9000, which this processor lacks"));
}

// LLVM uses these for plain arithmetic, and AMD's later processors have dropped them.
TEST(ExecutableFileTest, RecordsTheFeaturesThatOnlyOldProcessorsHave) {
  if (HostArchitecture() != "x86_64") GTEST_SKIP() << "these are features of x86-64";
  const CodeOptions options{.processor = "bdver2"};
  const Lowered lowered = OrDie(Lower(Parse(kStep), {options}));
  const CompiledModule compiled = OrDie(MakeTarget(options)->Build(lowered.module, lowered.plan));
  EXPECT_THAT(std::get<CpuProgram>(compiled.program).code.features,
              testing::IsSupersetOf({"fma4", "tbm", "xop"}));
}

// These files are never made anew. They have each kind of routine and of step.
TEST(ExecutableFileTest, StoredExecutablesStillRun) {
  if (HostArchitecture() != "x86_64") GTEST_SKIP() << "the stored executables are for x86-64";
  const std::filesystem::path stored = HLOV_SOURCE_DIR "/testing/stored";
  const Module module = Parse(OrDie(ReadFile(stored / "module.hlo")));
  const Leaves arguments = OrDie(RandomArguments(module, 1, ValueRange::kExactSums));
  const Observation expected = OrDie(Observe(module, arguments, 100'000'000));
  for (const auto& [file, backend] :
       {std::pair("cpu-1.hlovx", Backend::kCpu), {"gpu-1.hlovx", Backend::kGpuSim}}) {
    RecordingHost host;
    const Leaves results =
        OrDie(OrDie(Executable::Load(stored / file, backend)).Run(arguments, {.host = &host}));
    EXPECT_EQ(
        FindDifference(expected, {results, host.events()}, {.relative = 1e-5, .absolute = 1e-4}),
        std::nullopt)
        << file;
  }
}

}  // namespace
}  // namespace hlov
