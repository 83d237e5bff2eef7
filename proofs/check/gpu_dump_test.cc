#include <absl/strings/str_replace.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/dump.h"
#include "hlov/proofs/check/check.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// XLA's GPU compiler made it of a sharded product and a reverse, for four devices.
constexpr const char* kStored = HLOV_SOURCE_DIR "/testing/stored/gpu_dump";

using Edits = std::vector<std::pair<std::string, std::string>>;

// Edits each file whose name is `first_file` or sorts after it.
CheckReport CheckEdited(absl::string_view first_file, const Edits& edits) {
  const ScratchFolder folder;
  int replacements = 0;
  for (const auto& entry : std::filesystem::directory_iterator(kStored)) {
    const std::string name = entry.path().filename();
    std::string text = OrDie(ReadFile(entry.path()));
    if (name >= absl::StrCat("module_0000.layer.", first_file) &&
        !absl::StrContains(name, "before_optimizations"))
      replacements += absl::StrReplaceAll(edits, &text);
    folder.Write(name, text);
  }
  EXPECT_EQ(replacements == 0, edits.empty());
  return CheckTrace(OrDie(ReadDump(OrDie(ListDump(folder.path())).at(0))), {.runs = 4});
}

std::string Culprit(const CheckReport& report) {
  return report.culprit() ? report.culprit()->pass + "/" + report.culprit()->property : "none";
}

TEST(GpuDumpTest, EveryStepAfterThePartitionerIsProved) {
  const CheckReport report = CheckEdited("", {});
  EXPECT_LE(report.verdict(), Verdict::kTested);
  for (const CheckedStep& step : report.steps) {
    if (step.pass == "spmd-partitioning") continue;
    EXPECT_LE(step.judgement.verdict, Verdict::kProvedReal) << step.pass;
  }
}

TEST(GpuDumpTest, OtherGroupsOrPairsAreRefutedWhereTheyAppear) {
  const Edits pairs = {{"{{0,3},{1,2},{2,1},{3,0}}", "{{0,2},{1,3},{2,1},{3,0}}"}};
  EXPECT_EQ(Culprit(CheckEdited("0005", pairs)), "spmd-partitioning/equivalence");
  EXPECT_EQ(Culprit(CheckEdited("0040", pairs)), "async-collective-annotator/equivalence");
  EXPECT_EQ(Culprit(CheckEdited("0040", {{"{{0,1},{2,3}}", "{{0,2},{1,3}}"}})),
            "async-collective-annotator/equivalence");
}

TEST(GpuDumpTest, AReadAheadOfADoneIsRefuted) {
  const Edits early = {{"%wrapped_reverse = f32[2]{0} fusion(%collective-permute-done)",
                        "%early = f32[2]{0} get-tuple-element(%collective-permute-start), index=1\n"
                        "%wrapped_reverse = f32[2]{0} fusion(%early)"}};
  EXPECT_EQ(Culprit(CheckEdited("0059", early)), "latency-hiding-scheduler/equivalence");
}

TEST(GpuDumpTest, ABufferThatIsReusedBetweenAStartAndItsDoneIsRefuted) {
  EXPECT_EQ(Culprit(CheckEdited("sm_", {{"(size=8,offset=131072)", "(size=8,offset=0)"}})),
            "buffer-assignment/plan");
}

}  // namespace
}  // namespace hlov
