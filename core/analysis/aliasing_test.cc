#include "hlov/core/analysis/aliasing.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

bool ShareBuffer(const Module& module, absl::string_view a, absl::string_view b) {
  const Dataflow dataflow(module);
  Aliasing aliasing(module, dataflow);
  return aliasing.BufferOf(dataflow[{&Named(module, a), 0}]) ==
         aliasing.BufferOf(dataflow[{&Named(module, b), 0}]);
}

TEST(AliasingTest, JoinsAnUpdateWithItsTargetAndAnOutputWithItsDonor) {
  const Module module = Parse(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    main {
      donor = s32[4] parameter(0)
      patch = s32[4] parameter(1)
      target = negate(patch)
      ROOT updated = dynamic-update-slice(target, patch, s32[] parameter(2))
    })");
  EXPECT_TRUE(ShareBuffer(module, "updated", "target"));
  EXPECT_TRUE(ShareBuffer(module, "target", "donor"));
  EXPECT_FALSE(ShareBuffer(module, "target", "patch"));
}

TEST(AliasingTest, JoinsEachSlotOfALoopAndKeepsSlotsApart) {
  const Module module =
      Parse(Loop({"s32[]"}, "negated = negate(a) ROOT out = tuple(next, negated)") + R"(
    ENTRY main {
      x = s32[] parameter(0)
      loop = while(tuple(s32[] constant(0), x)), condition=test, body=body
      ROOT final = get-tuple-element(loop), index=1
    })");
  for (const char* name : {"a", "negated", "final"}) EXPECT_TRUE(ShareBuffer(module, "x", name));
  EXPECT_FALSE(ShareBuffer(module, "x", "next"));
}

TEST(AliasingTest, JoinsTheRootsOfBranches) {
  const Module module = Parse(R"(
    first { ROOT negated = negate(s32[4] parameter(0)) }
    second { ROOT inverted = not(s32[4] parameter(0)) }
    ENTRY main {
      x = s32[4] parameter(0)
      ROOT c = conditional(s32[] parameter(1), x, x), branch_computations={first, second}
    })");
  EXPECT_TRUE(ShareBuffer(module, "negated", "c"));
  EXPECT_TRUE(ShareBuffer(module, "inverted", "c"));
  EXPECT_FALSE(ShareBuffer(module, "x", "c"));
}

TEST(AliasingTest, NamesAMergedBufferByItsLowestValue) {
  const Module module = Parse("main { ROOT r = not(abs(negate(s32[4] parameter(0)))) }");
  Aliasing aliasing(module, Dataflow(module));
  aliasing.Merge(3, 2);
  aliasing.Merge(2, 1);
  EXPECT_EQ(aliasing.BufferOf(3), 1);
  EXPECT_EQ(aliasing.BufferOf(0), 0);
}

}  // namespace
}  // namespace hlov
