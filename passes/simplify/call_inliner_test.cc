#include "hlov/passes/simplify/call_inliner.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", InlineCalls});
}

TEST(CallInlinerTest, InlinesCallsWithoutEffects) {
  const Module module = After(R"(
    pure { ROOT r = negate(s32[] parameter(0)) }
    speaks { ROOT r = outfeed(s32[] parameter(0), after-all()) }
    ENTRY main { y = call(s32[] parameter(0)), to_apply=pure ROOT said = call(y), to_apply=speaks })");
  EXPECT_THAT(OpsOf(module, Opcode::kCall), testing::ElementsAre(&Named(module, "said")));
}

}  // namespace
}  // namespace hlov
