#include "hlov/core/analysis/live_ranges.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// The live range of an array, by the instructions that run at its two ends.
std::string RangeOf(const Module& module, absl::string_view name) {
  const Dataflow dataflow(module);
  const LiveRanges ranges(module, dataflow);
  const auto running_at = [&](int64_t time) -> std::string {
    if (time == LiveRanges::kBeforeStart) return "start";
    if (time == std::ssize(ranges.instructions)) return "end";
    return ranges.instructions[time]->name;
  };
  const LiveRange range = ranges.values[dataflow[{&Named(module, name), 0}]];
  return absl::StrCat(running_at(range.first), "..", running_at(range.last));
}

TEST(LiveRangesTest, RunFromTheDefinitionToTheLastRead) {
  const Module module = Parse(R"(main {
    x = s32[4] parameter(0)
    a = negate(x)
    one = s32[4] constant({1,1,1,1})
    b = add(a, one)
    forwarded = tuple(a)
    ROOT r = tuple(b)
  })");
  EXPECT_EQ(RangeOf(module, "x"), "start..a");
  EXPECT_EQ(RangeOf(module, "one"), "start..b");
  EXPECT_EQ(RangeOf(module, "a"), "a..b");
  EXPECT_EQ(RangeOf(module, "b"), "b..end");
}

TEST(LiveRangesTest, ALoopHoldsItsStateUntilItEnds) {
  const Module module = Parse(Loop({"s32[4]", "s32[4]"}, R"(
      temporary = negate(b)
      sum = add(a, temporary)
      ROOT out = tuple(next, sum, b))") +
                              R"(
    ENTRY main {
      x = s32[4] parameter(0)
      invariant = not(x)
      loop = while(tuple(s32[] constant(0), x, invariant)), condition=test, body=body
      ROOT r = get-tuple-element(loop), index=1
    })");
  EXPECT_EQ(RangeOf(module, "invariant"), "invariant..loop");
  EXPECT_EQ(RangeOf(module, "temporary"), "temporary..sum");
}

TEST(LiveRangesTest, AConditionalReadsItsSelectorFirstAndItsArgumentsInTheBranches) {
  const Module module = Parse(R"(
    first { p = s32[] parameter(0) used = negate(p) ROOT r = abs(used) }
    second { ROOT q = s32[] parameter(0) }
    ENTRY main {
      x = s32[] parameter(0)
      selector = not(x)
      argument = negate(x)
      ROOT c = conditional(selector, argument, x), branch_computations={first, second}
    })");
  EXPECT_EQ(RangeOf(module, "selector"), "selector..p");
  EXPECT_EQ(RangeOf(module, "argument"), "argument..used");
}

}  // namespace
}  // namespace hlov
