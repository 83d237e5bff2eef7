#include "hlov/passes/fusion/stage_fusion.h"

#include "hlov/core/analysis/stages.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// How many stages each staged fusion has.
std::vector<int64_t> StagesOf(absl::string_view body, int64_t min_bytes = 1) {
  const Module module = AfterProvedPass(
      Parse(absl::StrCat(Combiner("sum", "f32", "add"), "ENTRY main { x = f32[6,6] parameter(0) ",
                         "zero = f32[] constant(0) e = exponential(x) ", body, " }")),
      {"stage-fusion", [&](Module& given) {
         return FuseStages(given, {.min_bytes = min_bytes, .max_tile_bytes = 1 << 10});
       }});
  std::vector<int64_t> counts;
  for (const Instruction* op : module.entry()->instructions()) {
    if (!IsStaged(*op)) continue;
    counts.push_back(absl::c_count_if(op->callee()->instructions(),
                                      [](const Instruction* inner) { return CanBeStage(*inner); }));
  }
  return counts;
}

constexpr absl::string_view kSoftmax = R"(
  total = reduce(e, zero), dimensions={1}, to_apply=sum
  totals = f32[6,6] broadcast(total), dimensions={0}
  ROOT r = divide(e, totals))";

TEST(StageFusionTest, JoinsKernelsThatWorkOnTheSameRows) {
  EXPECT_THAT(StagesOf(kSoftmax), testing::ElementsAre(4));
}

TEST(StageFusionTest, LeavesSmallArraysAlone) {
  EXPECT_THAT(StagesOf(kSoftmax, /*min_bytes=*/1000), testing::IsEmpty());
}

TEST(StageFusionTest, LeavesOutAKernelThatReadsOtherRows) {
  for (const char* body :
       {"ROOT r = reduce(e, zero), dimensions={0}, to_apply=sum",
        "ROOT r = reverse(e), dimensions={0}", "ROOT r = slice(e), slice={[1:6], [0:6]}"})
    EXPECT_THAT(StagesOf(body), testing::IsEmpty()) << body;
}

TEST(StageFusionTest, LeavesOutAKernelThatWaitsForOneOutside) {
  EXPECT_THAT(StagesOf("n = negate(e) turned = reverse(n), dimensions={0} ROOT r = add(e, turned)"),
              testing::ElementsAre(/*e and n*/ 2, /*turned and r*/ 2));
}

}  // namespace
}  // namespace hlov
