#include "hlov/passes/rewrite.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

Instruction* RemoveNegate(Instruction& op, Builder&) {
  return op.Is(Opcode::kNegate) ? op.operand(0) : nullptr;
}

TEST(RewriteTest, PassesTheControlEdgesOfAReplacedInstructionToItsUsers) {
  Module module = Parse(R"(main {
    x = s32[] parameter(0)
    said = outfeed(x, after-all())
    replaced = negate(x), control-predecessors={said}
    ROOT user = not(replaced)
  })");
  EXPECT_TRUE(Rewrite(module, RemoveNegate));
  EXPECT_EQ(CountOps(module, Opcode::kNegate), 0);
  EXPECT_THAT(Named(module, "user").control_predecessors, ElementsAre(&Named(module, "said")));
  EXPECT_FALSE(Rewrite(module, RemoveNegate));
}

TEST(RewriteTest, KeepsTheLayoutThatABitcastSees) {
  Module module = Parse(R"(main {
    x = s32[2,3]{1,0} parameter(0)
    replaced = s32[2,3]{0,1} negate(x)
    ROOT bits = s32[6] bitcast(replaced)
  })");
  EXPECT_TRUE(Rewrite(module, RemoveNegate));
  const Instruction& seen = *Named(module, "bits").operand(0);
  EXPECT_EQ(seen.opcode, Opcode::kCopy);
  EXPECT_EQ(seen.shape.ToString(), "s32[2,3]{0,1}");
}

TEST(RewriteTest, ClonesAConeBackToItsInputsAndEachInstructionOnce) {
  Module module = Parse(R"(
    source {
      p = s32[] parameter(0)
      input = not(p)
      shared = negate(input)
      a = add(shared, input)
      b = abs(shared)
      ROOT outside = xor(a, b)
    }
    ENTRY main { x = s32[] parameter(0) ROOT r = call(x), to_apply=source })");
  Instruction* x = &Named(module, "x");
  const auto is_input = [](const Instruction& op) { return op.name == "input"; };
  const auto value_of = [&](const Instruction&) { return x; };
  Builder builder(*module.entry());
  const InstructionList clones = CloneCone(builder, {&Named(module, "b"), &Named(module, "a")},
                                           {.is_input = is_input, .value_of = value_of});

  ASSERT_THAT(Verify(module), IsOk());
  ASSERT_EQ(clones.size(), 2);
  EXPECT_EQ(clones[0]->opcode, Opcode::kAbs);
  Instruction* shared = clones[0]->operand(0);
  EXPECT_THAT(clones[1]->operands, ElementsAre(shared, x));
  EXPECT_THAT(shared->operands, ElementsAre(x));
  EXPECT_EQ(module.entry()->size(), 5);
}

}  // namespace
}  // namespace hlov
