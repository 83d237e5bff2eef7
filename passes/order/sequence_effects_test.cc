#include "hlov/passes/order/sequence_effects.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", SequenceEffects});
}

TEST(SequenceEffectsTest, SequencesEffectsInTheirListedOrder) {
  const Module module = After(
      "main { x = s32[] parameter(0) a = outfeed(x, after-all()) b = "
      "outfeed(not(x), after-all()) }");
  EXPECT_THAT(Named(module, "b").control_predecessors, testing::ElementsAre(&Named(module, "a")));
}

}  // namespace
}  // namespace hlov
