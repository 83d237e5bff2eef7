#include "hlov/passes/simplify/dce.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", EliminateDeadCode});
}

TEST(DceTest, RemovesDeadCodeButKeepsEffectsAndTheOrderThroughIt) {
  const Module module = After(R"(main {
    x = s32[] parameter(0)
    first = outfeed(x, after-all())
    dead = negate(x), control-predecessors={first}
    second = outfeed(x, after-all()), control-predecessors={dead}
    ROOT r = not(x)
  })");
  EXPECT_EQ(CountOps(module, Opcode::kNegate), 0);
  EXPECT_THAT(Named(module, "second").control_predecessors,
              testing::Contains(&Named(module, "first")));
}

}  // namespace
}  // namespace hlov
