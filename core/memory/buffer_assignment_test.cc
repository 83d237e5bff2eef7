#include "hlov/core/memory/buffer_assignment.h"

#include "hlov/core/memory/arena.h"
#include "hlov/core/text/printer.h"
#include "hlov/passes/copies/copy_insertion.h"
#include "hlov/passes/order/scheduler.h"
#include "hlov/passes/simplify/flatten_call_graph.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

struct Planned {
  // The listed order is the schedule.
  explicit Planned(absl::string_view text) : module(Parse(text)) {
    FlattenCallGraph(module);
    InsertCopies(module);
    module.is_scheduled = true;
    // Each test gives its own instructions unique names; this renames those that Loop repeats.
    if (CountOps(module, Opcode::kWhile) > 0) Schedule(module);
    plan = OrDie(AssignBuffers(module));
    EXPECT_THAT(CheckBuffers(module, &plan, DoubleChecking()), IsProved())
        << ModuleText(module) << PlanText(module, plan);
  }

  std::pair<int, int64_t> PlaceOf(absl::string_view name, int leaf = 0) const {
    const auto slice = absl::c_find_if(plan.slices, [&](const auto& each) {
      return each.instruction == name && each.leaf == leaf;
    });
    HLOV_CHECK(slice != plan.slices.end());
    return {slice->allocation, slice->offset};
  }
  bool Share(absl::string_view a, absl::string_view b) const { return PlaceOf(a) == PlaceOf(b); }

  Module module;
  BufferPlan plan;
};

// Does `op`, with these operands, take the buffer of the temporary `t`, which dies there?
bool Reuses(absl::string_view op, absl::string_view callee = "") {
  return Planned(absl::StrCat(callee, R"(ENTRY main {
    given = s32[4,4]{1,0} parameter(0)
    row = s32[4] parameter(1)
    t = negate(given)
    view = s32[4,4]{0,1} bitcast(t)
    ROOT result = )",
                              op, "}"))
      .Share("t", "result");
}

bool FusionReuses(absl::string_view operands, absl::string_view body) {
  return Reuses(absl::StrCat("fusion(", operands, "), kind=kLoop, calls=fused"),
                absl::StrCat("fused { p = s32[4,4]{1,0} parameter(0) ", body, "}"));
}

TEST(BufferReuseTest, AnElementwiseOpTakesOverADeadOperand) {
  EXPECT_TRUE(Reuses("not(t)"));
  EXPECT_TRUE(Reuses("f32[4,4] convert(t)"));
  EXPECT_FALSE(Reuses("reverse(t), dimensions={0}"));
}

TEST(BufferReuseTest, NeedsTheSameElementSizeAndLayout) {
  EXPECT_FALSE(Reuses("s16[4,4] convert(t)"));
  EXPECT_FALSE(Reuses("s32[4,4]{0,1} copy(t)"));
}

TEST(BufferReuseTest, NeedsTheOperandToBeDeadAndWritable) {
  const Planned planned(
      "main { x = s32[4] parameter(0) t = negate(x) u = not(t) ROOT r = add(u, t) }");
  EXPECT_FALSE(planned.Share("t", "u"));
  EXPECT_FALSE(planned.Share("x", "t"));
}

TEST(BufferReuseTest, IsDecidedOverAllOperandsThatAliasTheBuffer) {
  EXPECT_TRUE(FusionReuses("t, t", "ROOT r = add(p, s32[4,4]{1,0} parameter(1))"));
  EXPECT_FALSE(
      FusionReuses("t, view", "ROOT r = s32[4,4]{1,0} add(p, s32[4,4]{0,1} parameter(1))"));
}

TEST(BufferReuseTest, AFusionMayBroadcastOrReshapeItsOtherOperands) {
  EXPECT_TRUE(FusionReuses(
      "t, row",
      "wide = s32[4,4] broadcast(s32[4] parameter(1)), dimensions={0} ROOT r = add(p, wide)"));
}

TEST(BufferReuseTest, ATransposingCopyOnThePathForbidsIt) {
  EXPECT_FALSE(FusionReuses("t", "ROOT r = add(p, s32[4,4]{1,0} bitcast(s32[4,4]{0,1} copy(p)))"));
}

TEST(BufferReuseTest, SeveralOutputsMayOnlyIfAllReadInStep) {
  EXPECT_TRUE(FusionReuses("t", "ROOT r = tuple(not(p), abs(p))"));
  EXPECT_FALSE(FusionReuses("t", "back = reverse(p), dimensions={1} ROOT r = tuple(not(p), back)"));
}

TEST(BufferReuseTest, AConcatenateThatIsSlicedApartIsNotElementwise) {
  EXPECT_FALSE(FusionReuses("t", R"(
    both = concatenate(p, not(p)), dimensions={0}
    low = slice(both), slice={[1:5], [0:4]}
    high = slice(both), slice={[4:8], [0:4]}
    ROOT r = tuple(low, high))"));
}

TEST(BufferReuseTest, AFusedUpdateSharesItsTarget) {
  EXPECT_TRUE(FusionReuses("t, row",
                           "z = s32[] constant(1) ROOT r = dynamic-update-slice(p, s32[1,4] "
                           "reshape(s32[4] parameter(1)), z, z)"));
}

TEST(BufferReuseTest, AConvertOfAnUpdateIsJudgedByTheGeneralRule) {
  const auto converts_update_with = [](absl::string_view part) {
    return FusionReuses(
        "t, row", absl::StrCat("q = s32[4] parameter(1) z = s32[] constant(1) part = ", part,
                               " ROOT r = f32[4,4] convert(dynamic-update-slice(p, part, z, z))"));
  };
  EXPECT_TRUE(converts_update_with("s32[1,4] reshape(q)"));
  EXPECT_FALSE(converts_update_with("slice(p), slice={[0:1], [0:4]}"));
}

TEST(BufferReuseTest, AnOutputFusionMayTakeItsAddendIfThatIsItsOnlyUse) {
  const auto multiplies = [](absl::string_view factor) {
    return FusionReuses(absl::StrCat("t, ", factor),
                        "q = s32[4,4] parameter(1) d = dot(q, q), lhs_contracting_dims={1}, "
                        "rhs_contracting_dims={0} ROOT r = add(d, p)");
  };
  EXPECT_TRUE(multiplies("given"));
  EXPECT_FALSE(multiplies("t"));
}

TEST(BufferReuseTest, ACallMayIfItsCalleeIsElementwise) {
  EXPECT_TRUE(Reuses("call(t), to_apply=callee", "callee { ROOT r = not(s32[4,4] parameter(0)) }"));
  EXPECT_FALSE(Reuses("call(t), to_apply=callee",
                      "callee { ROOT r = reverse(s32[4,4] parameter(0)), dimensions={0} }"));
}

TEST(BufferAssignmentTest, AChainOfTemporariesNeedsTwoBuffers) {
  std::string text = "main { v0 = s32[256] parameter(0) ";
  for (int i = 1; i < 10; ++i)
    absl::StrAppend(&text, "v", i, " = reverse(v", i - 1, "), dimensions={0} ");
  EXPECT_EQ(Planned(text + "}").plan.temporary_bytes(), 2 * 1024);
}

TEST(BufferAssignmentTest, ALoopRunsInItsOperandAndLoopsThatAreLiveTogetherStayApart) {
  const Planned planned(
      Loop({"s32[4]"}, "back = reverse(a), dimensions={0} ROOT r = tuple(next, add(back, a))") + R"(
    ENTRY main {
      x = s32[4] parameter(0)
      start = negate(x)
      one = while(tuple(s32[] constant(0), start)), condition=test, body=body
      y = get-tuple-element(one), index=1
      two = while(tuple(s32[] constant(1), y)), condition=test, body=body
      three = while(tuple(s32[] constant(0), not(x))), condition=test, body=body
      z = get-tuple-element(two), index=1
      w = get-tuple-element(three), index=1
      ROOT sum = subtract(z, w)
    })");
  EXPECT_EQ(planned.PlaceOf("start"), planned.PlaceOf("two", 1));
  EXPECT_NE(planned.PlaceOf("two", 1), planned.PlaceOf("three", 1));
}

TEST(BufferAssignmentTest, AConditionsTemporariesLeaveTheStateAlone) {
  const Planned planned(R"(
    test {
      seen = s32[] parameter(0)
      doubled = add(seen, seen)
      ROOT more = compare(doubled, s32[] constant(40)), direction=LT
      afterwards = outfeed(not(doubled), after-all())
    }
    body { ROOT next = add(s32[] parameter(0), s32[] constant(7)) }
    ENTRY main {
      start = and(s32[] parameter(0), s32[] constant(3))
      ROOT r = negate(s32[] parameter(1))
      loop = while(start), condition=test, body=body
    })");
  EXPECT_FALSE(planned.Share("start", "doubled"));
}

TEST(BufferAssignmentTest, RefusesAModuleWithoutASchedule) {
  EXPECT_THAT(AssignBuffers(Parse("main { ROOT r = negate(s32[] parameter(0)) }")),
              FailsWith("scheduled"));
}

TEST(ArenaTest, TakesTheSmallestGapThatFitsAndJoinsNeighbours) {
  Arena arena;
  for (const int64_t size : {30, 10, 20, 10}) arena.Allocate(size);
  arena.Free(0, 30);
  arena.Free(40, 20);
  EXPECT_EQ(arena.Allocate(15), 40);
  arena.Free(30, 10);
  EXPECT_EQ(arena.Allocate(40), 0);
  EXPECT_EQ(arena.Allocate(6), 70);
}

TEST(SchedulerTest, ConsumesEachLargeValueBeforeMakingTheNext) {
  std::string text = "main { x = s32[] parameter(0) ";
  for (int i = 0; i < 4; ++i)
    absl::StrAppend(&text, "big", i, " = s32[1024] broadcast(x), dimensions={} ");
  for (int i = 0; i < 4; ++i)
    absl::StrAppend(&text, "small", i, " = slice(big", i, "), slice={[0:1]} ");
  const Module module = AfterProvedPass(
      Parse(text + "ROOT r = tuple(small0, small1, small2, small3) }"), "scheduler");
  EXPECT_EQ(OrDie(AssignBuffers(module)).temporary_bytes(), 4096);
}

}  // namespace
}  // namespace hlov
