#include "hlov/passes/simplify/cse.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", EliminateCommonSubexpressions});
}

bool Changes(absl::string_view text) {
  Module module = Parse(text);
  return EliminateCommonSubexpressions(module);
}

TEST(CseTest, MergesOnlyWhatIsReallyTheSame) {
  EXPECT_EQ(
      CountOps(After("main { x = s32[] parameter(0) ROOT r = add(not(x), not(x)) }"), Opcode::kNot),
      1);
  EXPECT_FALSE(Changes("main { ROOT r = tuple(f32[] constant(0), f32[] constant(-0)) }"));
  EXPECT_FALSE(Changes("main { ROOT r = tuple(f32[9] constant({...}), f32[9] constant({...})) }"));
  EXPECT_FALSE(
      Changes("main { x = s32[] parameter(0) t = after-all() ROOT r = tuple(outfeed(x, "
              "t), outfeed(x, t)) }"));
}

TEST(CseTest, ComparesCalleesByWhatTheyCompute) {
  const std::string reducers = Combiner("sum", "s32", "add") + Combiner("total", "s32", "add") +
                               Combiner("all", "s32", "and");
  const Module module = After(reducers + R"(ENTRY main {
    x = s32[4] parameter(0)
    start = s32[] parameter(1)
    a = reduce(x, start), dimensions={0}, to_apply=sum
    b = reduce(x, start), dimensions={0}, to_apply=total
    c = reduce(x, start), dimensions={0}, to_apply=all
    ROOT r = tuple(a, b, c)
  })");
  Instruction* a = &Named(module, "a");
  EXPECT_THAT(module.entry()->root()->operands, testing::ElementsAre(a, a, &Named(module, "c")));
}

}  // namespace
}  // namespace hlov
