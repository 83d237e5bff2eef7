#include "hlov/fuzz/reduce/reducer.h"

#include "hlov/core/text/printer.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// The example of reducer.h.
TEST(ReducerTest, LeavesOnlyTheOpThatFailsAndInputsThatFitIt) {
  Specimen specimen{.module = Parse(R"(
    main {
      x = s32[8] parameter(0)
      a = negate(x)
      b = multiply(a, a)
      c = add(b, x)
      ROOT r = tuple(c, a)
    })"),
                    .inputs = Values({"s32[8] {1, 2, 3, 4, 5, 6, 7, 8}"})};
  const auto has_multiply = [](const Specimen& candidate) {
    return CountOps(candidate.module, Opcode::kMultiply) > 0;
  };
  const Specimen reduced = Reduce(std::move(specimen), has_multiply);

  EXPECT_EQ(reduced.module.instruction_count(), 2) << ModuleText(reduced.module);
  const Instruction& root = *reduced.module.entry()->root();
  EXPECT_EQ(root.name, "b");
  EXPECT_EQ(root.shape.ToStringWithoutLayouts(), "s32[1]");
  EXPECT_TRUE(root.operand(0)->Is(Opcode::kParameter));
  EXPECT_THAT(Texts(reduced.inputs.value()), testing::ElementsAre(testing::StartsWith("s32[1]")));
}

}  // namespace
}  // namespace hlov
