#include "hlov/passes/loops/licm.h"

#include "hlov/core/text/printer.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr const char* kEntry = R"(
  ENTRY main {
    x = s32[4] parameter(0)
    ROOT loop = while(tuple(s32[] parameter(1), x, negate(x), not(x))), condition=test, body=body
  })";

Module ThreeSlots(absl::string_view body, absl::string_view callees = "") {
  return Parse(absl::StrCat(callees, Loop({"s32[4]", "s32[4]", "s32[4]"}, body), kEntry));
}

Module Hoisted(const Module& module) {
  return AfterProvedPass(module, "while-loop-invariant-code-motion");
}

bool HoistsAnything(Module module) { return HoistLoopInvariants(module); }

TEST(LicmTest, HoistsWholeExpressionsIntoNewSlotsAndKeepsTheOldShapeForUsers) {
  const Module before = ThreeSlots(
      "ROOT r = tuple(next, add(a, multiply(xor(b, c), s32[4] constant({1,2,3,4}))), b, c)");
  EXPECT_TRUE(HoistsAnything(before.Clone()));
  const Module after = Hoisted(before);
  for (const Opcode opcode : {Opcode::kMultiply, Opcode::kXor}) {
    EXPECT_EQ(CountOps(after, opcode, "body"), 0);
    EXPECT_EQ(CountOps(after, opcode, "main"), 1);
  }
  EXPECT_EQ(OpsOf(after, Opcode::kWhile)[0]->shape.tuple_size(), 5);
  EXPECT_EQ(after.entry()->root()->shape, before.entry()->root()->shape);
  EXPECT_FALSE(HoistsAnything(after.Clone()));
}

TEST(LicmTest, SlotsThatTradePlacesAreNotInvariant) {
  EXPECT_FALSE(HoistsAnything(ThreeSlots("ROOT r = tuple(next, add(a, subtract(b, c)), c, b)")));
}

TEST(LicmTest, LeavesWhatHasAVaryingOperand) {
  EXPECT_FALSE(HoistsAnything(ThreeSlots("ROOT r = tuple(next, multiply(a, b), b, c)")));
}

TEST(LicmTest, LeavesEffectsAlsoInsideCallees) {
  const std::string speaks =
      "speaks { x = s32[4] parameter(0) said = outfeed(x, after-all()) ROOT r = negate(x) }";
  for (const char* effect :
       {"e = outfeed(b, after-all())", "e = (s32[4], token[]) infeed(after-all())",
        "s = send(b, after-all()), channel_id=1 e = send-done(s), channel_id=1",
        R"(s = (s32[4], u32[], token[]) recv(after-all()), channel_id=1
           e = recv-done(s), channel_id=1)",
        "k = s32[] constant(9) e = s32[4] rng(k, k), distribution=rng_uniform",
        "e = call(b), to_apply=speaks"}) {
    EXPECT_FALSE(
        HoistsAnything(ThreeSlots(absl::StrCat(effect, " ROOT r = tuple(next, a, b, c)"), speaks)))
        << effect;
  }
}

TEST(LicmTest, LeavesBothEndsOfAControlEdge) {
  EXPECT_FALSE(HoistsAnything(ThreeSlots(
      "m = multiply(b, c), control-predecessors={next} ROOT r = tuple(next, add(a, m), b, c)")));
  EXPECT_FALSE(HoistsAnything(ThreeSlots(
      "m = multiply(b, c) s = add(a, m), control-predecessors={m} ROOT r = tuple(next, s, b, c)")));
}

TEST(LicmTest, MovesFreeOpsOnlyWithAUserThatIsWorthIt) {
  EXPECT_FALSE(HoistsAnything(ThreeSlots(
      "ROOT r = tuple(next, add(add(a, s32[4] bitcast(b)), s32[4] constant({1,2,3,4})), b, c)")));
  const Module after =
      Hoisted(ThreeSlots("ROOT r = tuple(next, add(a, multiply(s32[4] bitcast(b), c)), b, c)"));
  EXPECT_EQ(CountOps(after, Opcode::kBitcast, "main"), 1);
  EXPECT_EQ(CountOps(after, Opcode::kBitcast, "body"), 0);
}

TEST(LicmTest, LeavesABodyWhoseRootIsNoTupleInstruction) {
  EXPECT_FALSE(HoistsAnything(
      ThreeSlots("ROOT r = opt-barrier(tuple(next, add(a, multiply(b, c)), b, c))")));
}

TEST(LicmTest, WorksFromInnerLoopsOutward) {
  const Module after = Hoisted(ThreeSlots(
      R"(
    inner = while(tuple(s32[] constant(0), a, b)), condition=test_inner, body=body_inner
    sum = get-tuple-element(inner), index=1
    ROOT r = tuple(next, sum, b, c))",
      Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, add(a, multiply(b, b)), b)", 3, "_inner")));
  EXPECT_EQ(CountOps(after, Opcode::kMultiply, "main"), 1);
  EXPECT_EQ(CountOps(after, Opcode::kMultiply), 1);
}

TEST(LicmTest, LeavesOneLoopWithItsEffectsAndItsControlEdges) {
  const Module after = Hoisted(
      Parse(Loop({"s32[4]", "token[]"}, "ROOT r = tuple(next, a, outfeed(multiply(a, a), b))") + R"(
    ENTRY main {
      x = s32[4] parameter(0)
      earlier = outfeed(x, after-all())
      loop = while(tuple(s32[] constant(0), x, after-all())), condition=test, body=body, control-predecessors={earlier}
      ROOT later = outfeed(x, after-all()), control-predecessors={loop}
    })"));
  EXPECT_EQ(CountOps(after, Opcode::kMultiply, "main"), 1);
  ASSERT_EQ(CountOps(after, Opcode::kWhile), 1);
  Instruction* loop = OpsOf(after, Opcode::kWhile)[0];
  EXPECT_THAT(loop->control_predecessors, testing::ElementsAre(&Named(after, "earlier")));
  EXPECT_THAT(Named(after, "later").control_predecessors, testing::ElementsAre(loop));
}

TEST(LicmTest, HoistsNothingThatMayNotEndOrIsUnknownCode) {
  const std::string spins = R"(
    nonzero { ROOT r = compare(s32[] parameter(0), s32[] constant(0)), direction=NE }
    same { ROOT x = s32[] parameter(0) }
    spins { ROOT r = while(s32[] parameter(0)), condition=nonzero, body=same })";
  for (const char* op :
       {"e = while(k), condition=nonzero, body=same", "e = call(k), to_apply=spins",
        R"(e = s32[] custom-call(k), custom_call_target="SPMDFullToShardShape")"}) {
    EXPECT_FALSE(HoistsAnything(ThreeSlots(
        absl::StrCat("k = s32[] constant(1) ", op, " ROOT r = tuple(add(next, e), a, b, c)"),
        spins)))
        << op;
  }
}

TEST(LicmTest, DoesNotInflateMemoryOrKeepABroadcastFromFusing) {
  EXPECT_FALSE(HoistsAnything(Parse(Loop({"s32[1000]", "s32[]"}, R"(
    wide = s32[1000] broadcast(b), dimensions={}
    counts = s32[1000] iota(), iota_dimension=0
    ROOT r = tuple(next, add(a, multiply(wide, counts)), b))") +
                                    R"(
    ENTRY main { ROOT r = while(tuple(s32[] constant(0), s32[1000] parameter(0), s32[] parameter(1))), condition=test, body=body })")));
}

TEST(LicmTest, GivesLoopsThatShareABodyTheirOwnHoistedValues) {
  const Module after = Hoisted(
      Parse(Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, add(a, multiply(b, b)), b)") + R"(
    ENTRY main {
      x = s32[4] parameter(0)
      one = while(tuple(s32[] constant(0), x, x)), condition=test, body=body
      two = while(tuple(s32[] constant(0), x, not(x))), condition=test, body=body
      ROOT r = tuple(one, two)
    })"));
  EXPECT_EQ(CountOps(after, Opcode::kMultiply, "main"), 2);
}

TEST(LicmTest, IsPartOfThePipeline) {
  EXPECT_THAT(PipelineFor().passes,
              testing::Contains(testing::Field(&Pass::name, "while-loop-invariant-code-motion")));
}

}  // namespace
}  // namespace hlov
