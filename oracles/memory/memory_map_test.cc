#include "hlov/oracles/memory/memory_map.h"

#include "hlov/oracles/memory/element_order.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

std::string FaultWithoutPlan(absl::string_view text) {
  const MemoryMap map(Parse(text), /*plan=*/nullptr);
  return map.fault() ? map.fault()->message : "none";
}

// The example of sharing.h.
TEST(MemoryMapTest, ForwardedAndOverwrittenLeavesShareWithTheirSources) {
  const Module module = Parse(R"(main {
    x = s32[4] parameter(0)
    old = negate(x)
    pair = tuple(old, x)
    new = dynamic-update-slice(old, s32[1] constant({9}), s32[] constant(0))
    ROOT sum = add(old, new)
  })");
  const MemoryMap map(module, /*plan=*/nullptr);
  ASSERT_FALSE(map.fault());
  const auto block_of = [&](absl::string_view name, int leaf = 0) {
    return map[{module.entry()->Find(name), leaf}].block;
  };
  EXPECT_EQ(block_of("pair", /*leaf=*/1), block_of("x"));
  EXPECT_EQ(block_of("pair", /*leaf=*/0), block_of("old"));
  EXPECT_EQ(block_of("new"), block_of("old"));
  EXPECT_NE(block_of("x"), block_of("old"));
  EXPECT_NE(block_of("sum"), block_of("old"));
  EXPECT_EQ(map.blocks()[block_of("x")].read_only, "the parameter x");
}

TEST(MemoryMapTest, AnOutputMayTakeOnlyTheBufferOfItsDonor) {
  const std::string donation = "HloModule m, input_output_alias={ {0}: (0, {}, may-alias) }\n";
  const std::string once = "main { x = s32[4] parameter(0) ROOT r = tuple(x) }";
  const std::string twice = "main { x = s32[4] parameter(0) ROOT r = tuple(x, x) }";
  EXPECT_EQ(FaultWithoutPlan(once), "output 0 shares its buffer with the parameter x");
  EXPECT_EQ(FaultWithoutPlan(donation + once), "none");
  EXPECT_EQ(FaultWithoutPlan(donation + twice), "output 1 shares its buffer with output 0");
}

// The example of element_order.h.
TEST(ElementOrderTest, ANegateMayRunInPlaceButAReverseMayNot) {
  const auto conflict_of = [](absl::string_view root) {
    const Module module =
        Parse(absl::StrCat("HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n",
                           "main { x = s32[4] parameter(0) ROOT r = ", root, " }"));
    Evaluator evaluator({});
    return FindElementConflict(*module.entry()->root(), Values({"s32[4] {1, 2, 3, 4}"}),
                               MemoryMap(module, /*plan=*/nullptr), evaluator);
  };
  EXPECT_EQ(conflict_of("negate(x)"), std::nullopt);
  EXPECT_EQ(conflict_of("reverse(x), dimensions={0}"),
            "in r, iteration {3} overwrites bytes [12, 16) of buffer 0, from which iteration {0} "
            "reads x");
}

}  // namespace
}  // namespace hlov
