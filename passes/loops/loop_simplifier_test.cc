#include "hlov/passes/loops/loop_simplifier.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", SimplifyLoops});
}

bool Changes(absl::string_view text) {
  Module module = Parse(text);
  return SimplifyLoops(module);
}

constexpr const char* kReturnsFirstSlot = R"(ENTRY main {
  x = s32[] parameter(0)
  loop = while(tuple(s32[] constant(0), x, x)), condition=test, body=body
  ROOT r = get-tuple-element(loop), index=1
})";

TEST(LoopSimplifierTest, RemovesLoopsOfZeroTripsAndInlinesThoseOfOne) {
  for (const int trips : {0, 1, 2}) {
    const Module module = After(
        Loop({"s32[]", "s32[]"}, "ROOT r = tuple(next, add(a, b), b)", trips) + kReturnsFirstSlot);
    EXPECT_EQ(CountOps(module, Opcode::kWhile), trips == 2 ? 1 : 0);
    EXPECT_EQ(CountOps(module, Opcode::kAdd) > 0, trips > 0);
  }
}

TEST(LoopSimplifierTest, DropsSlotsThatNothingNeeds) {
  const Module module = After(Loop({"s32[]", "s32[]"}, "ROOT r = tuple(next, not(a), add(a, b))") +
                              kReturnsFirstSlot);
  EXPECT_EQ(Named(module, "loop").shape.tuple_size(), 2);
}

TEST(LoopSimplifierTest, KeepsSlotsWhereTheWholeStateIsUsed) {
  EXPECT_FALSE(
      Changes(Loop({"s32[]", "s32[]"}, "ROOT r = opt-barrier(state)") + kReturnsFirstSlot));
  const Module module = After(
      Loop({"s32[]", "s32[]"}, "said = outfeed(state, after-all()) ROOT r = tuple(next, a, b)") +
      kReturnsFirstSlot);
  EXPECT_EQ(Named(module, "loop").shape.tuple_size(), 3);
}

TEST(LoopSimplifierTest, KeepsTheOrderOfAnEffectInALoopOfOneTrip) {
  const Module module = After(Loop({"s32[]"}, R"(
    fed = (s32[], token[]) infeed(after-all())
    data = get-tuple-element(fed), index=0
    ROOT r = tuple(next, subtract(a, data)))",
                                   1) +
                              R"(ENTRY main {
    first = (s32[], token[]) infeed(after-all())
    x = get-tuple-element(first), index=0
    ROOT loop = while(tuple(s32[] constant(0), x)), condition=test, body=body
  })");
  EXPECT_EQ(CountOps(module, Opcode::kWhile), 1);
}

TEST(LoopSimplifierTest, SinksEachLoopsOwnConstantIntoABodyThatTwoShare) {
  const Module module =
      After(Loop({"s32[]", "s32[]"}, "ROOT r = tuple(next, multiply(a, b), b)") + R"(ENTRY main {
    x = s32[] parameter(0)
    one = while(tuple(s32[] constant(0), x, s32[] constant(5))), condition=test, body=body
    two = while(tuple(s32[] constant(0), x, s32[] constant(7))), condition=test, body=body
    ROOT r = tuple(one, two)
  })");
  std::vector<int64_t> factors;
  for (const Instruction* product : OpsOf(module, Opcode::kMultiply))
    factors.push_back(product->operand(1)->literals.at(0).Int(0));
  EXPECT_THAT(factors, testing::UnorderedElementsAre(5, 7));
}

}  // namespace
}  // namespace hlov
