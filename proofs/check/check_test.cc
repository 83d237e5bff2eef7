#include "hlov/proofs/check/check.h"

#include "hlov/core/text/dump_steps.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// A trace from the first text through the others, each after the pass of its name.
CheckReport Checked(absl::string_view input,
                    const std::vector<std::pair<std::string, std::string>>& steps) {
  Trace trace{.input = std::make_shared<Module>(Parse(input))};
  for (const auto& [pass, text] : steps)
    trace.steps.push_back({pass, std::make_shared<Module>(Parse(text))});
  SetObligationsByName(trace);
  return CheckTrace(trace);
}

std::string Culprit(const CheckReport& report) {
  return report.culprit() ? report.culprit()->pass + "/" + report.culprit()->property : "none";
}

constexpr const char* kCopied = "main { ROOT r = copy(s32[2,2]{1,0} parameter(0)) }";
constexpr const char* kUncopied = "main { ROOT x = s32[2,2]{1,0} parameter(0) }";

TEST(CheckTraceTest, BlamesTheFirstWrongStep) {
  const char* wrong = "main { ROOT r = not(s32[2,2]{1,0} parameter(0)) }";
  EXPECT_EQ(
      Culprit(Checked(kUncopied, {{"fine", kCopied}, {"wrong", wrong}, {"wrong again", kCopied}})),
      "wrong/equivalence");
}

TEST(CheckTraceTest, ACopyInsertionThatDoesNothingKeepsValuesButIsUnsafe) {
  EXPECT_EQ(Culprit(Checked(kUncopied, {{"copy-insertion", kUncopied}})),
            "copy-insertion/in-place");
}

TEST(CheckTraceTest, ALaterPassCanUndoCopyInsertion) {
  EXPECT_EQ(Culprit(Checked(kUncopied, {{"copy-insertion", kCopied}, {"algsimp", kUncopied}})),
            "algsimp/in-place");
}

TEST(CheckTraceTest, APassMayNotChangeTheEntrysLayouts) {
  EXPECT_EQ(Culprit(Checked(
                kCopied, {{"layout-assignment",
                           "main { ROOT r = s32[2,2]{0,1} copy(s32[2,2]{1,0} parameter(0)) }"}})),
            "layout-assignment/equivalence");
}

TEST(CheckTraceTest, AFusionThatNoCopyCouldMakeSafeIsRefutedWhereItIsFormed) {
  const std::string body =
      "{ x = s32[8] parameter(0) head = slice(x), slice={[0:7]} ROOT r = dynamic-update-slice(x, "
      "head, s32[] constant(1)) }";
  EXPECT_EQ(
      Culprit(Checked(
          "main " + body,
          {{"layout-assignment", "main " + body},
           {"fusion",
            "shift " + body +
                "ENTRY main { ROOT f = fusion(s32[8] parameter(0)), kind=kLoop, calls=shift }"}})),
      "fusion/in-place");
}

TEST(CheckTraceTest, AFaultInPlaceIsRefutedAtAnySizeWithTheStartThatTheSolverFound) {
  const char* text = R"(shift {
      x = f32[4000000000] parameter(0)
      part = slice(x), slice={[123456789:123456793]}
      ROOT r = dynamic-update-slice(x, negate(part), s32[] parameter(1))
    }
    ENTRY main {
      ROOT f = fusion(copy(f32[4000000000] parameter(0)), s32[] parameter(1)), kind=kLoop, calls=shift
    })";
  const CheckReport report = Checked(text, {{"copy-insertion", text}});
  ASSERT_EQ(Culprit(report), "copy-insertion/in-place");
  EXPECT_THAT(report.culprit()->judgement, IsRefuted("overwrites the element"));
}

TEST(CheckTraceTest, AReadAfterAnUpdateIsRefutedAtAnySize) {
  const char* text = R"(main {
    old = copy(f32[4000000000] parameter(0))
    updated = dynamic-update-slice(old, f32[1] parameter(1), s32[] parameter(2))
    ROOT sum = add(old, updated)
  })";
  EXPECT_EQ(Culprit(Checked(text, {{"copy-insertion", text}})), "copy-insertion/in-place");
}

TEST(CheckTraceTest, ListsEveryPassOfOurPipelineWithItsProperties) {
  std::vector<std::string> listed;
  for (const CheckedStep& step :
       CheckTrace(OrDie(RunTraced(PipelineFor(), Parse(kUncopied)))).steps) {
    EXPECT_THAT(step.judgement, IsProved());
    listed.push_back(step.pass + "/" + step.property);
  }
  EXPECT_THAT(listed,
              testing::IsSupersetOf({"while-loop-invariant-code-motion/equivalence",
                                     "layout-assignment/equivalence", "fusion/equivalence",
                                     "copy-insertion/equivalence", "copy-insertion/in-place",
                                     "scheduler/in-place", "buffer-assignment/plan"}));
}

}  // namespace
}  // namespace hlov
