#include "hlov/core/analysis/call_graph.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(CallGraphTest, ListsSequencedComputationsCalleesFirstAndOnceEach) {
  const Module module = Parse(Combiner("sum", "s32", "add") + R"(
    fused { ROOT r = negate(s32[4] parameter(0)) }
    inner { ROOT r = fusion(s32[4] parameter(0)), kind=kLoop, calls=fused }
    outer { ROOT r = call(s32[4] parameter(0)), to_apply=inner }
    ENTRY main {
      a = call(s32[4] parameter(0)), to_apply=outer
      b = call(a), to_apply=inner
      ROOT r = reduce(b, s32[] constant(0)), dimensions={0}, to_apply=sum
    })");
  std::vector<std::string> names;
  for (const Computation* computation : ControlFlowPostOrder(module))
    names.push_back(computation->name());
  EXPECT_THAT(names, testing::ElementsAre("inner", "outer", "main"));
}

// For a module that uses one computation twice.
bool IsFlatWith(absl::string_view first, absl::string_view second) {
  return IsCallGraphFlat(Parse(absl::StrCat(Combiner("sum", "s32", "add"),
                                            "ENTRY main { x = s32[] parameter(0) a = ", first,
                                            " ROOT b = ", second, "}")));
}

TEST(CallGraphTest, OnlyCalleesOfControlOpsNeedASingleCaller) {
  constexpr const char* kCall = "call(x, x), to_apply=sum";
  constexpr const char* kFusion = "fusion(x, x), kind=kLoop, calls=sum";
  constexpr const char* kReduce = "reduce(x, x), dimensions={}, to_apply=sum";
  EXPECT_TRUE(IsFlatWith(kCall, "negate(a)"));
  EXPECT_TRUE(IsFlatWith(kReduce, kReduce));
  EXPECT_FALSE(IsFlatWith(kCall, kCall));
  EXPECT_FALSE(IsFlatWith(kFusion, kFusion));
  EXPECT_FALSE(IsFlatWith(kCall, kReduce));
}

}  // namespace
}  // namespace hlov
