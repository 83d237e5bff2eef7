#include "hlov/passes/simplify/flatten_call_graph.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", FlattenCallGraph});
}

TEST(FlattenCallGraphTest, FlattensTheCallGraph) {
  const Module module = After(R"(
    f { ROOT r = negate(s32[] parameter(0)) }
    ENTRY main { a = call(s32[] parameter(0)), to_apply=f ROOT b = call(a), to_apply=f })");
  EXPECT_NE(Named(module, "a").callee(), Named(module, "b").callee());
}

TEST(FlattenCallGraphTest, ClonesWhatACloneCalls) {
  const Module module = After(R"(
    inner { ROOT r = negate(s32[] parameter(0)) }
    outer { ROOT r = call(s32[] parameter(0)), to_apply=inner }
    ENTRY main { a = call(s32[] parameter(0)), to_apply=outer ROOT b = call(a), to_apply=outer })");
  EXPECT_TRUE(IsCallGraphFlat(module));
  EXPECT_EQ(CountOps(module, Opcode::kNegate), 2);
}

}  // namespace
}  // namespace hlov
