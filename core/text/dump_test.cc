#include "hlov/core/text/dump.h"

#include "hlov/core/ir/source_line.h"
#include "hlov/proofs/check/check.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

constexpr const char* kNegated = "HloModule f\nENTRY main { ROOT r = negate(s32[2] parameter(0)) }";
constexpr const char* kSubtracted =
    "HloModule f\nENTRY main { ROOT r = subtract(s32[2] constant({0, 0}), s32[2] parameter(0)) }";
constexpr const char* kInverted = "HloModule f\nENTRY main { ROOT r = not(s32[2] parameter(0)) }";

Trace OnlyTraceIn(const ScratchFolder& folder) {
  const std::vector<DumpedModule> dumps = OrDie(ListDump(folder.path()));
  HLOV_CHECK(dumps.size() == 1);
  return OrDie(ReadDump(dumps[0]));
}

std::vector<std::string> Passes(const Trace& trace) {
  std::vector<std::string> passes;
  for (const Trace::Step& step : trace.steps) passes.push_back(step.pass);
  return passes;
}

TEST(DumpTest, SortsOutModulesAndIgnoresOtherFiles) {
  const ScratchFolder folder;
  for (const char* name : {"module_0001.jit_f.before_optimizations.txt",
                           "module_0001.jit_f.cpu_after_optimizations.txt",
                           "module_0001.jit_f.cpu_after_optimizations-buffer-assignment.txt",
                           "module_0001.jit_f.ir-with-opt.ll",
                           "1700000000.module_0002.jit_a.b.before_optimizations.txt", "notes.txt"})
    folder.Write(name, kNegated);
  const std::vector<DumpedModule> dumps = OrDie(ListDump(folder.path()));
  ASSERT_EQ(dumps.size(), 2);
  EXPECT_EQ(dumps[0].files.size(), 2);
  EXPECT_FALSE(dumps[0].plan.empty());
  EXPECT_EQ(dumps[1].name, "module_0002.jit_a.b");
}

TEST(DumpTest, TellsAGpuDumpByItsFileNames) {
  const auto is_for_gpu = [](const char* last_file) {
    const ScratchFolder folder;
    folder.Write("module_0001.f.before_optimizations.txt", kNegated);
    folder.Write(last_file, kSubtracted);
    return OnlyTraceIn(folder).output().is_for_xla_gpu;
  };
  EXPECT_TRUE(is_for_gpu("module_0001.f.sm_9.0a_gpu_after_optimizations.txt"));
  EXPECT_TRUE(is_for_gpu("module_0001.f.0000.pre-scheduling-copy-insertion.after_a.before_b.txt"));
  EXPECT_FALSE(is_for_gpu("module_0001.f.cpu_after_optimizations.txt"));
}

TEST(DumpTest, BlamesThePassAfterWhichTheModuleIsWrong) {
  const ScratchFolder folder;
  folder.Write("module_0001.f.before_optimizations.txt", kNegated);
  folder.Write("module_0001.f.9998.early.after_pipeline-start.before_cse.txt", kNegated);
  folder.Write("module_0001.f.9999.early.after_algsimp.before_dce.txt", kSubtracted);
  folder.Write("module_0001.f.10000.late.after_reshape-mover.before_dce.txt", kInverted);
  const Trace trace = OnlyTraceIn(folder);
  EXPECT_THAT(Passes(trace), ElementsAre("algsimp", "reshape-mover"));
  const CheckReport report = CheckTrace(trace);
  ASSERT_NE(report.culprit(), nullptr);
  EXPECT_EQ(report.culprit()->pass, "reshape-mover");
}

TEST(DumpTest, DoesNotBlameOnePassForWhatOthersMayHaveDone) {
  const ScratchFolder folder;
  folder.Write("module_0001.f.before_optimizations.txt", kNegated);
  folder.Write("module_0001.f.cpu_after_optimizations.txt", kInverted);
  EXPECT_THAT(Passes(OnlyTraceIn(folder)), ElementsAre("passes that were not dumped"));
  folder.Write("module_0001.f.0007.early.after_algsimp.before_dce.txt", kInverted);
  EXPECT_THAT(Passes(OnlyTraceIn(folder)), ElementsAre("the passes up to algsimp"));
}

TEST(DumpTest, AFileThatWasCutOffLeavesTheRestUnknown) {
  const ScratchFolder folder;
  folder.Write("module_0001.f.before_optimizations.txt", kNegated);
  folder.Write("module_0001.f.cpu_after_optimizations.txt",
               "HloModule f\nENTRY main { ROOT r = neg");
  EXPECT_EQ(CheckTrace(OnlyTraceIn(folder)).verdict(), Verdict::kUnknown);
}

TEST(DumpTest, WithoutTheFirstModuleTheFirstStepsAreUnchecked) {
  const auto lacks_first_steps = [](const std::string& stage) {
    const ScratchFolder folder;
    folder.Write("module_0001.f." + stage + ".txt", kNegated);
    return absl::c_any_of(OnlyTraceIn(folder).unchecked,
                          [](const Unchecked& each) { return each.what == kFirstSteps; });
  };
  EXPECT_FALSE(lacks_first_steps("before_optimizations"));
  EXPECT_FALSE(lacks_first_steps("0000.early.after_pipeline-start.before_cse"));
  EXPECT_TRUE(lacks_first_steps("0017.late.after_pipeline-start.before_cse"));
  EXPECT_TRUE(lacks_first_steps("cpu_after_optimizations"));
}

TEST(DumpTest, ReplacesItsOwnEarlierDumpAndNeverXlas) {
  const ScratchFolder folder;
  const Trace trace{.input = std::make_shared<Module>(Parse(kNegated))};
  folder.Write("module_0000.f.0003.hlov.after_cse.before_dce.txt", kInverted);
  ASSERT_EQ(WriteDump(trace, folder.path()), absl::OkStatus());
  EXPECT_THAT(Passes(OnlyTraceIn(folder)), ElementsAre());
  folder.Write("module_0000.f.0003.early.after_cse.before_dce.txt", kInverted);
  EXPECT_THAT(WriteDump(trace, folder.path()), FailsWith("XLA's dump"));
}

TEST(SourceLineTest, ReadsOldAndNewMetadata) {
  const Module module = Parse(R"(HloModule m

FileNames
1 "library.py"
2 "model.py"

FunctionNames
1 "f"

FileLocations
1 {file_name_id=1 function_name_id=1 line=3 end_line=3 column=0 end_column=1}
2 {file_name_id=2 function_name_id=1 line=41 end_line=42 column=0 end_column=1}

StackFrames
1 {file_location_id=2 parent_frame_id=1}

ENTRY main {
  x = s32[] parameter(0)
  old = negate(x), metadata={op_name="f" source_file="old.py" source_line=7}
  ROOT new = negate(old), metadata={op_name="f" stack_frame_id=1}
})");
  EXPECT_EQ(SourceLine(Named(module, "x")), "");
  EXPECT_EQ(SourceLine(Named(module, "old")), "old.py:7");
  EXPECT_EQ(SourceLine(Named(module, "new")), "model.py:41");
}

}  // namespace
}  // namespace hlov
