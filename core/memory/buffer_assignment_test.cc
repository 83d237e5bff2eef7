#include "hlov/core/memory/buffer_assignment.h"

#include "hlov/core/text/printer.h"
#include "hlov/passes/copies/copy_insertion.h"
#include "hlov/passes/order/unique_names.h"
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
    MakeNamesUnique(module);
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

// The example that buffer_assignment.h opens with.
TEST(BufferAssignmentTest, ReusesBytesInPlaceAndOnceTheyAreFree) {
  const Planned planned(R"(main {
    x = s32[16] parameter(0)
    a = reverse(x), dimensions={0}
    b = negate(a)
    c = reverse(b), dimensions={0}
    d = reverse(c), dimensions={0}
    ROOT e = reverse(d), dimensions={0}
  })");
  constexpr int kArena = 2;
  EXPECT_EQ(planned.PlaceOf("a"), std::pair(kArena, int64_t{0}));
  EXPECT_EQ(planned.PlaceOf("b"), std::pair(kArena, int64_t{0}));
  EXPECT_EQ(planned.PlaceOf("c"), std::pair(kArena, int64_t{64}));
  EXPECT_EQ(planned.PlaceOf("d"), std::pair(kArena, int64_t{0}));
  EXPECT_EQ(planned.plan.temporary_bytes(), 128);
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

}  // namespace
}  // namespace hlov
