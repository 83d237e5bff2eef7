#include "hlov/passes/order/scheduler.h"

#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/passes/order/memory_order.h"
#include "hlov/passes/order/unique_names.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

// Empty if the listed order stays.
std::vector<std::string> LeanerOrderOf(absl::string_view text) {
  const Module module = Parse(text);
  const std::optional<std::vector<Instruction*>> order = FindLeanerOrder(*module.entry());
  if (!order) return {};
  std::vector<std::string> names;
  for (const Instruction* op : *order) names.push_back(op->name);
  return names;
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

TEST(SchedulerTest, ComputesTheOperandThatNeedsTheMostMemoryFirst) {
  EXPECT_THAT(LeanerOrderOf(R"(main {
    x = s32[] parameter(0)
    medium = s32[16] broadcast(x), dimensions={}
    big = s32[1024] broadcast(x), dimensions={}
    part = slice(big), slice={[0:16]}
    ROOT r = add(medium, part)
  })"),
              ElementsAre("x", "big", "part", "medium", "r"));
}

TEST(SchedulerTest, RunsAnOpAtOnceIfThatFreesItsOperand) {
  EXPECT_THAT(LeanerOrderOf(R"(main {
    x = s32[1024] parameter(0)
    first = negate(x)
    second = not(first)
    third = abs(second)
    early = add(first, x)
    late = add(third, x)
    ROOT r = tuple(late, early)
  })"),
              ElementsAre("x", "first", "early", "second", "third", "late", "r"));
}

TEST(SchedulerTest, KeepsTheListedOrderIfAControlEdgeForbidsALeanerOne) {
  EXPECT_THAT(LeanerOrderOf(R"(main {
    x = s32[] parameter(0)
    medium = s32[16] broadcast(x), dimensions={}
    big = s32[1024] broadcast(x), dimensions={}, control-predecessors={medium}
    part = slice(big), slice={[0:16]}
    ROOT r = add(medium, part)
  })"),
              testing::IsEmpty());
}

TEST(UniqueNamesTest, RenamesOnlyTheLaterHolderOfAName) {
  Module module = Parse(R"(
    callee { x = s32[] parameter(0) ROOT inner = negate(x) }
    ENTRY main { x = s32[] parameter(0) ROOT outer = call(x), to_apply=callee })");
  EXPECT_TRUE(MakeNamesUnique(module));
  EXPECT_EQ(Named(module, "inner").operand(0)->name, "x");
  EXPECT_NE(Named(module, "outer").operand(0)->name, "x");
  EXPECT_FALSE(MakeNamesUnique(module));
}

}  // namespace
}  // namespace hlov
