#include "hlov/fuzz/xla/xla_trial.h"

#include <absl/strings/substitute.h>

#include "hlov/core/base/files.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/campaign/campaign.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/fuzz/xla/dump_finding.h"
#include "hlov/oracles/xla/xla_runner.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

// The faults that these tests expect are those of one version.
class XlaTest : public testing::Test {
 protected:
  void SetUp() override {
    static const std::string missing = [] {
      XlaRunner runner;
      const absl::Status status = runner.Start();
      if (!status.ok()) return std::string(status.message());
      return runner.version() == "jaxlib 0.10.2"
                 ? std::string()
                 : "this needs jaxlib 0.10.2, not " + runner.version();
    }();
    if (missing.empty()) return;
    ASSERT_EQ(std::getenv("HLOV_REQUIRE_TOOLS"), nullptr) << missing;
    GTEST_SKIP() << missing;
  }

  static Finding Example(const std::string& name) {
    return OrDie(ParseFinding(OrDie(ReadFile(HLOV_SOURCE_DIR "/examples/xla/" + name))));
  }
  int ReproducerExitCode(const Finding& finding) const {
    HLOV_CHECK(SaveFinding(folder_.path() / "finding.hlo", finding).ok());
    const char* python = std::getenv("HLOV_XLA_PYTHON");
    const ProgramOutput result =
        folder_.Run({"/usr/bin/env", python ? python : "python3", "finding.py"});
    EXPECT_THAT(result.out, HasSubstr(result.code == 0 ? "is right" : "is wrong")) << result.err;
    return result.code;
  }

  ScratchFolder folder_;
};

TEST_F(XlaTest, ARightCompilationIsNoFinding) {
  const Trial trial{
      .module =
          "HloModule m\nENTRY main {\n x = s32[2] parameter(0)\n ROOT r = s32[2] negate(x)\n}",
      .inputs = Values({"s32[2] {1, 2}"}),
      .target = FuzzTarget::kXla};
  const TrialResult result = OrDie(Worker({}).Run(trial));
  EXPECT_EQ(result.failure.value_or(Failure{}).seen, "");
  EXPECT_EQ(result.skipped, std::nullopt);
  EXPECT_EQ(result.verdicts.count({"buffer-assignment", "plan", Verdict::kProved}), 1);
  EXPECT_EQ(ReproducerExitCode({trial, {}}), 0);
}

TEST_F(XlaTest, EveryExampleStillBlamesItsPass) {
  Worker worker({});
  Worker impatient({}, {.time = std::chrono::seconds(10)});
  const std::vector<std::filesystem::path> files =
      OrDie(ListFiles(HLOV_SOURCE_DIR "/examples/xla"));
  EXPECT_GE(files.size(), 6);
  for (const std::filesystem::path& file : files) {
    const Finding finding = Example(file.filename());
    Worker& runner = finding.failure.property == properties::kHang ? impatient : worker;
    EXPECT_EQ(OrDie(runner.Run(finding.trial)).failure.value_or(Failure{}).cause(),
              finding.failure.cause())
        << file;
  }
}

TEST_F(XlaTest, AReproducerShowsTheFaultWithJaxAlone) {
  EXPECT_EQ(ReproducerExitCode(Example("in_place_update.hlo")), 1);
  EXPECT_THAT(OrDie(ReadFile(folder_.path() / "finding.md")),
              testing::AllOf(HasSubstr("jaxlib 0.10.2"), HasSubstr("fusion (in-place)"),
                             HasSubstr("## Expected")));
}

TEST_F(XlaTest, AFindingWrittenByHandIsReducedWithTheFaultThatItShows) {
  const auto written = [](const char* source) {
    return OrDie(ParseFinding(absl::StrCat(R"(// hlov-finding: 1
// target: xla
// input: u8[16] {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
// input: s32[] 1
HloModule m
ENTRY main {
  x = u8[16] parameter(0)
  at = s32[] parameter(1)
  other = u8[16] iota(), iota_dimension=0
  head = u8[3] slice()",
                                           source, R"(), slice={[0:3]}
  moved = u8[16] dynamic-update-slice(x, head, at)
  row = u8[1,16] reshape(moved)
  beside = s32[] negate(at)
  ROOT r = (u8[1,16], s32[]) tuple(row, beside)
})")));
  };
  const Finding reduced = OrDie(ReduceFinding(written("x")));
  EXPECT_EQ(reduced.failure.cause(), "fusion-in-place");
  EXPECT_THAT(reduced.trial.module, testing::Not(HasSubstr("negate")));
  EXPECT_THAT(ReduceFinding(written("other")), FailsWith("shows no fault"));
}

TEST_F(XlaTest, ADumpWithRealFloatsReducesToAScriptAndNamesThePass) {
  std::string text = R"(HloModule m
    ENTRY main {
      x = f32[64,512] parameter(0)
      i = s32[] parameter(1)
      j = s32[] parameter(2)
      zero = s32[] constant(0)
      h0 = f32[64,512] tanh(x)
  )";
  constexpr int kLayers = 20;
  for (int layer = 0; layer < kLayers; ++layer) {
    absl::StrAppend(
        &text, absl::Substitute("sine$0 = f32[64,512] sine(h$0) h$1 = f32[64,512] add(sine$0, x)\n",
                                layer, layer + 1));
  }
  absl::StrAppend(&text, "window = f32[8,512] dynamic-slice(h", kLayers,
                  R"(, i, zero), dynamic_slice_sizes={8,512}
      crop = f32[2,512] dynamic-slice(window, j, zero), dynamic_slice_sizes={2,512}
      ROOT r = f32[2,512] exponential(crop)
    })");
  const std::filesystem::path dump = folder_.path() / "dump";
  ASSERT_EQ(XlaRunner().Compile(ModuleText(Parse(text)), {}, dump), absl::OkStatus());
  Leaves inputs = Arguments(Parse(text), {}, /*seed=*/0, {}).Materialize();
  inputs[1].SetInt(0, 0);
  inputs[2].SetInt(0, 7);
  const Finding whole = OrDie(FindingFromDump(OrDie(ListDump(dump)).back(), inputs));

  // The inputs are too large for the text, and travel beside it.
  EXPECT_EQ(ReproducerExitCode(whole), 1);
  const std::filesystem::path saved = folder_.path() / "finding.hlo";
  EXPECT_THAT(OrDie(ReadFile(saved)), HasSubstr("inputs-file: finding.inputs.npz"));
  EXPECT_EQ(OrDie(ParseFinding(OrDie(ReadFile(saved)), saved.string())).trial.inputs, inputs);

  const Finding reduced = OrDie(ReduceFinding(whole));
  EXPECT_EQ(reduced.failure.cause(), "algsimp-equivalence");
  EXPECT_LT(Parse(reduced.trial.module).instruction_count(), 10);
  EXPECT_EQ(ReproducerExitCode(reduced), 1);
}

TEST(KnownFindingTest, CoversOnlyFindingsWithItsCauseFlagsAndOps) {
  const auto finding = [](const char* root, const char* culprit, std::vector<std::string> flags) {
    return Finding{{.module = absl::StrCat("main { x = s32[] parameter(0) ROOT r = ", root, "}"),
                    .xla_flags = std::move(flags)},
                   {culprit, "equivalence"}};
  };
  const Finding known = finding("negate(x)", "algsimp", {"a=1"});
  EXPECT_TRUE(Resembles(finding("not(negate(x))", "algsimp", {"a=1", "b=2"}), known));
  EXPECT_FALSE(Resembles(finding("not(x)", "algsimp", {"a=1"}), known));
  EXPECT_FALSE(Resembles(finding("negate(x)", "fusion", {"a=1"}), known));
  EXPECT_FALSE(Resembles(finding("negate(x)", "algsimp", {}), known));
}

}  // namespace
}  // namespace hlov
