#include "hlov/core/analysis/ordering.h"

#include "hlov/core/base/random.h"
#include "hlov/core/ir/builder.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(OrderingTest, FollowsEdgesAndNotTheListedOrder) {
  const Module module = Parse(R"(main {
    x = s32[] parameter(0)
    a = negate(x)
    b = not(x)
    c = abs(x), control-predecessors={a}
    ROOT r = tuple(a, b, c)
  })");
  Instruction* a = &Named(module, "a");
  Instruction* b = &Named(module, "b");
  Instruction* c = &Named(module, "c");
  Ordering ordering(*module.entry());
  EXPECT_TRUE(ordering.Precedes(a, c));
  EXPECT_FALSE(ordering.Precedes(a, b));
  EXPECT_FALSE(ordering.Precedes(a, a));

  EXPECT_FALSE(ordering.Require(a, c));
  EXPECT_TRUE(ordering.Require(c, b));
  EXPECT_THAT(b->control_predecessors, testing::ElementsAre(c));
  EXPECT_TRUE(ordering.Precedes(a, b));
}

absl::flat_hash_set<const Instruction*> Ancestors(const Instruction* op) {
  absl::flat_hash_set<const Instruction*> found;
  std::vector<const Instruction*> stack = {op};
  while (!stack.empty()) {
    const Instruction* next = stack.back();
    stack.pop_back();
    for (const InstructionList* inputs : {&next->operands, &next->control_predecessors}) {
      for (const Instruction* input : *inputs) {
        if (found.insert(input).second) stack.push_back(input);
      }
    }
  }
  return found;
}

TEST(OrderingTest, AgreesWithAPlainSearchAsInstructionsAndEdgesAreAdded) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const Module module = Parse("main { ROOT x = s32[] parameter(0) }");
    const std::vector<Instruction*>& ops = module.entry()->instructions();
    Builder builder(*module.entry());
    for (int i = 0; i < 12; ++i) builder.Op(Opcode::kNegate, {random.Choose(ops)});

    Ordering ordering(*module.entry());
    for (int step = 0; step < 20; ++step) {
      Instruction* a = random.Choose(ops);
      Instruction* b = random.Choose(ops);
      if (random.OneIn(3)) {
        builder.Op(Opcode::kAdd, {a, b});
        ordering.NoteNewInstructions();
      } else if (!Ancestors(a).contains(b)) {
        ordering.Require(a, b);
      }
      const absl::flat_hash_set<const Instruction*> successors = ordering.Successors(a, ops);
      for (const Instruction* op : ops) {
        const bool follows = Ancestors(op).contains(a);
        ASSERT_EQ(ordering.Precedes(a, op), follows) << "with seed " << seed;
        ASSERT_EQ(successors.contains(op), follows) << "with seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace hlov
