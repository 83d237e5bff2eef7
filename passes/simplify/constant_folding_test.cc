#include "hlov/passes/simplify/constant_folding.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", FoldConstants});
}

bool Changes(absl::string_view text) {
  Module module = Parse(text);
  return FoldConstants(module);
}

TEST(ConstantFoldingTest, FoldsConstants) {
  const Module module =
      After("main { ROOT r = divide(s32[2] constant({7, 7}), s32[2] constant({2, 0})) }");
  EXPECT_THAT(Texts(module.entry()->root()->literals), testing::ElementsAre("s32[2] {3, -1}"));
}

TEST(ConstantFoldingTest, LeavesBroadcastsBarriersAndLargeResults) {
  EXPECT_FALSE(Changes("main { ROOT r = s32[4] broadcast(s32[] constant(1)), dimensions={} }"));
  EXPECT_FALSE(Changes("main { ROOT r = opt-barrier(s32[] constant(1)) }"));
  const std::string pad = "main { ROOT r = pad(s32[1] constant({1}), s32[] constant(0)), padding=";
  EXPECT_TRUE(Changes(pad + "0_255 }"));
  EXPECT_FALSE(Changes(pad + "0_256 }"));
}

}  // namespace
}  // namespace hlov
