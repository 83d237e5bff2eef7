#include "hlov/passes/copies/planner.h"

#include "hlov/core/text/printer.h"
#include "hlov/passes/copies/apply_plan.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::copies {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// One line for each decision.
std::vector<std::string> Lines(const ComputationPlan& plan) {
  const auto name = [&](StepId step) {
    if (plan.IsPlannedCopy(step)) return absl::StrCat("#", step - plan.computation->size());
    return plan.instruction(step).name;
  };
  std::vector<std::string> lines;
  StepId step = plan.computation->size();
  for (const PlannedCopy& copy : plan.copies) {
    lines.push_back(absl::StrCat(name(step), " = copy of ", NameOf(copy.source, plan), ": ",
                                 Explain(copy.reason, plan)));
    ++step;
  }
  for (const Redirect& redirect : plan.redirects) {
    lines.push_back(absl::StrCat(name(redirect.reader), " reads ", name(redirect.copy)));
  }
  for (const auto& [leaf, copy] : plan.returned_copies) {
    lines.push_back(absl::StrCat("result ", leaf, " is ", name(copy)));
  }
  for (const ControlEdge& edge : plan.control_edges) {
    lines.push_back(absl::StrCat(name(edge.before), " -> ", name(edge.after)));
  }
  for (const StepId copy : plan.elided_copies) lines.push_back(absl::StrCat("elide ", name(copy)));
  return lines;
}

// The plan for one computation. Also shows that planning edits nothing, and that the whole plan,
// once applied, is safe and leaves nothing to do.
std::vector<std::string> PlanFor(absl::string_view computation, absl::string_view text) {
  Module module = Parse(text);
  const std::string before = ModuleText(module);
  const CopyPlan plan = PlanCopies(module);
  EXPECT_EQ(ModuleText(module), before);

  std::vector<std::string> lines;
  for (const ComputationPlan& each : plan.computations) {
    if (each.computation->name() == computation) lines = Lines(each);
  }
  ApplyCopyPlan(plan, module);
  EXPECT_THAT(CheckBuffers(module, nullptr, DoubleChecking()), IsProved()) << ModuleText(module);
  EXPECT_THAT(PlanCopies(module).computations, IsEmpty()) << ModuleText(module);
  return lines;
}

// The body of a loop over (i, a, b).
std::vector<std::string> PlanForBody(absl::string_view body) {
  return PlanFor("body", Loop({"s32[4]", "s32[4]"}, body) + R"(
    ENTRY main {
      x = s32[4] parameter(0)
      ROOT loop = while(tuple(s32[] constant(0), negate(x), not(x))), condition=test, body=body
    })");
}

// The example that copy_insertion.h opens with.
TEST(CopyPlanTest, OrdersAReaderBeforeAnUpdateAndCoalescesAnElementwiseResult) {
  EXPECT_THAT(PlanForBody(R"(
    seen = negate(a)
    updated = dynamic-update-slice(a, s32[1] constant({9}), s32[] constant(0))
    flipped = reverse(b), dimensions={0}
    mixed = add(seen, flipped)
    rest = subtract(mixed, b)
    ROOT r = tuple(next, updated, rest))"),
              ElementsAre("seen -> updated"));
}

TEST(CopyPlanTest, CopiesAResultWhoseOpCannotRunInPlace) {
  EXPECT_THAT(PlanForBody(R"(
    updated = dynamic-update-slice(a, s32[1] constant({9}), s32[] constant(0))
    flipped = reverse(b), dimensions={0}
    ROOT r = tuple(next, updated, flipped))"),
              ElementsAre("#0 = copy of flipped: flipped would overwrite state{2}, which is still "
                          "read when that is written",
                          "result 2 is #0"));
}

TEST(CopyPlanTest, BreaksASwapWithACopyOfACopy) {
  EXPECT_THAT(
      PlanForBody("ROOT r = tuple(next, b, a)"),
      ElementsAre("#0 = copy of b: result 1 of body (state{2}) would share the buffer of state{2}, "
                  "which is not that of state{1}",
                  "#1 = copy of a: result 2 of body (state{1}) would share the buffer of state{1}, "
                  "which is not that of state{2}",
                  "#2 = copy of a copy of a: a copy of a would overwrite state{2}, which is still "
                  "read when that is written",
                  "result 1 is #0", "result 2 is #2", "#1 -> #0", "#0 -> #2"));
}

TEST(CopyPlanTest, IsEmptyForASafeModule) {
  EXPECT_THAT(PlanCopies(Parse("main { ROOT r = negate(s32[4] parameter(0)) }")).computations,
              IsEmpty());
}

TEST(CopyPlanTest, HoldsEachReasonAsData) {
  const Module module = Parse(R"(main {
    old = negate(s32[4] parameter(0))
    updated = dynamic-update-slice(old, s32[1] parameter(1), s32[] parameter(2))
    ROOT sum = add(old, updated)
  })");
  const CopyPlan plan = PlanCopies(module);
  ASSERT_EQ(plan.computations.size(), 1);
  ASSERT_EQ(plan.computations[0].copies.size(), 1);
  const auto* reason = std::get_if<WouldOverwrite>(&plan.computations[0].copies[0].reason);
  ASSERT_NE(reason, nullptr);
  EXPECT_EQ(reason->writer, Named(module, "updated").index);
  EXPECT_EQ(reason->old_value.step, Named(module, "old").index);
  EXPECT_EQ(reason->obstacle.kind, Obstacle::Kind::kLateReader);
  EXPECT_EQ(reason->obstacle.other.step, Named(module, "sum").index);
}

TEST(CopyPlanTest, SaysWhyATargetIsNotWritable) {
  EXPECT_THAT(PlanFor("main", R"(main {
    x = s32[4] parameter(0)
    patch = s32[1] parameter(1)
    at = s32[] parameter(2)
    c = s32[4] constant({1, 2, 3, 4})
    y = negate(x)
    u = dynamic-update-slice(x, patch, at)
    v = dynamic-update-slice(c, patch, at)
    w = dynamic-update-slice(y, patch, at)
    ROOT r = tuple(u, v, w, y)
  })"),
              ElementsAre("#0 = copy of x: u would overwrite x, which is a parameter that is not "
                          "donated",
                          "#1 = copy of c: v would overwrite c, which is a constant",
                          "#2 = copy of y: w would overwrite y, which is also a result",
                          "u reads #0", "v reads #1", "w reads #2"));
}

TEST(CopyPlanTest, CopiesTheSecondOfTwoResultsThatAreOneValue) {
  EXPECT_THAT(PlanFor("main", "main { y = negate(s32[2] parameter(0)) ROOT r = tuple(y, y) }"),
              ElementsAre("#0 = copy of y: result 1 of main (y) would share its buffer with "
                          "another result that is y",
                          "result 1 is #0"));
}

TEST(CopyPlanTest, GivesTheBufferToTheUpdateWhoseResultMustEndThere) {
  EXPECT_THAT(PlanForBody(R"(
    first = dynamic-update-slice(a, s32[1] constant({8}), s32[] constant(0))
    second = dynamic-update-slice(a, s32[1] constant({9}), s32[] constant(1))
    ROOT r = tuple(next, second, add(first, b)))"),
              ElementsAre("#0 = copy of a: first would overwrite state{1}, which second overwrites "
                          "too",
                          "first reads #0", "#0 -> second"));
}

TEST(CopyPlanTest, CopiesForALateReaderIfThatSavesACopyBack) {
  EXPECT_THAT(
      PlanForBody(R"(
    updated = dynamic-update-slice(a, s32[1] constant({9}), s32[] constant(0))
    late = add(a, updated)
    ROOT r = tuple(next, updated, late))"),
      ElementsAre("#0 = copy of a: updated would overwrite state{1}, which late still reads",
                  "late reads #0", "#0 -> updated"));
}

TEST(CopyPlanTest, ElidesAGivenCopyThatIsCoalescedWithItsSource) {
  EXPECT_THAT(PlanForBody("same = copy(a) ROOT r = tuple(next, same, negate(b))"),
              ElementsAre("elide same"));
}

// `first` gets a copy that is taken after `other`. Then `second` is ordered before `other`, and
// takes the buffer of x, so that copy has become a late reader.
TEST(CopyPlanTest, RedirectsAPlannedCopyThatHasBecomeALateReader) {
  EXPECT_THAT(PlanFor("main", R"(HloModule m, input_output_alias={ {0}: (0, {}, may-alias) }
    main {
      x = s32[4] parameter(0)
      at = s32[] parameter(1)
      patch = s32[1] parameter(2)
      y = negate(s32[2] parameter(3))
      other = dynamic-update-slice(y, patch, at)
      held = s32[4] opt-barrier(x), control-predecessors={other}
      first = dynamic-update-slice(held, patch, at)
      second = dynamic-update-slice(x, y, at)
      ROOT r = tuple(second, first, other)
    })"),
              testing::Contains("#0 reads #1"));
}

constexpr const char* kUpdatesOrPassesThrough = R"(
  updates {
    given = s32[4] parameter(0)
    ROOT updated = dynamic-update-slice(given, s32[1] constant({9}), s32[] constant(0))
  }
  passes { ROOT same = s32[4] parameter(0) })";

TEST(CopyPlanTest, DonatesADeadOperandToBranchesAndOrdersItsReadersFirst) {
  const std::string text = absl::StrCat(kUpdatesOrPassesThrough, R"(
    ENTRY main {
      y = negate(s32[4] parameter(0))
      seen = not(y)
      picked = conditional(pred[] parameter(1), y, y), true_computation=updates, false_computation=passes
      ROOT r = tuple(picked, seen)
    })");
  EXPECT_THAT(PlanFor("main", text), ElementsAre("seen -> picked"));
  EXPECT_THAT(PlanFor("updates", text), IsEmpty());
  EXPECT_THAT(PlanFor("passes", text), IsEmpty());
}

TEST(CopyPlanTest, CopiesALiveOperandInsideEachBranch) {
  const std::string text = absl::StrCat(kUpdatesOrPassesThrough, R"(
    ENTRY main {
      y = negate(s32[4] parameter(0))
      picked = conditional(pred[] parameter(1), y, y), true_computation=updates, false_computation=passes
      ROOT r = add(picked, y)
    })");
  EXPECT_THAT(PlanFor("main", text), IsEmpty());
  EXPECT_THAT(
      PlanFor("updates", text),
      ElementsAre("#0 = copy of given: updated would overwrite given, which is still needed "
                  "outside",
                  "updated reads #0"));
  EXPECT_THAT(PlanFor("passes", text),
              ElementsAre("#0 = copy of same: result 0 of passes (same) would share the buffer of "
                          "same, which is still needed outside",
                          "result 0 is #0"));
}

TEST(CopyPlanTest, PinsABranchResultToTheOperandThatSavesTheCallerACopy) {
  const std::string text = R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    updates {
      given = s32[4] parameter(0)
      ROOT updated = dynamic-update-slice(given, s32[1] constant({9}), s32[] constant(0))
    }
    passes { ROOT same = s32[4] parameter(0) }
    ENTRY main {
      x = s32[4] parameter(0)
      y = negate(s32[4] parameter(2))
      ROOT r = conditional(pred[] parameter(1), y, x), true_computation=updates, false_computation=passes
    })";
  // The result is in the buffer of x, so only the branch that starts from y has to move it.
  EXPECT_THAT(PlanFor("main", text), IsEmpty());
  EXPECT_THAT(PlanFor("passes", text), IsEmpty());
  EXPECT_THAT(PlanFor("updates", text), testing::Contains("result 0 is #0"));
}

}  // namespace
}  // namespace hlov::copies
