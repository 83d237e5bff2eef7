#include "hlov/core/analysis/dataflow.h"

#include <absl/strings/str_join.h>

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// For each leaf of an instruction, the definition of the value that it holds.
std::string Definitions(const Module& module, absl::string_view name) {
  const Dataflow dataflow(module);
  Instruction& op = Named(module, name);
  std::vector<std::string> definitions;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const ValueId value = dataflow[{&op, leaf}];
    definitions.push_back(value == kNoValue ? "none" : dataflow.definition(value).ToString());
  }
  return absl::StrJoin(definitions, " ");
}

// An entry that runs Loop's computations on the state (zero, x, y).
constexpr const char* kRunsLoop = R"(ENTRY main {
  zero = s32[] constant(0)
  x = s32[4] parameter(0)
  y = s32[4] parameter(1)
  ROOT loop = while(tuple(zero, x, y)), condition=test, body=body
})";

TEST(DataflowTest, SeesThroughOpsThatOnlyForward) {
  const Module module = Parse(R"(main {
    x = s32[4] parameter(0)
    pair = tuple(x, s32[2,2] bitcast(x))
    second = get-tuple-element(opt-barrier(copy(pair))), index=1
    copied = copy(x)
    ROOT r = tuple(second, copied, after-all(), s32[0] constant({}))
  })");
  EXPECT_EQ(Definitions(module, "r"), "x copied none none");
  EXPECT_EQ(Dataflow(module).value_count(), 2);
}

TEST(DataflowTest, GivesPhisOnlyToSlotsThatChange) {
  const Module module =
      Parse(Loop({"s32[4]", "s32[4]"}, "ROOT out = tuple(next, add(a, b), b)") + kRunsLoop);
  EXPECT_EQ(Definitions(module, "loop"), "loop{0} loop{1} y");
  EXPECT_EQ(Definitions(module, "a"), "state{1}");
  EXPECT_EQ(Definitions(module, "b"), "y");
}

TEST(DataflowTest, SlotsThatTradePlacesChange) {
  const Module module =
      Parse(Loop({"s32[4]", "s32[4]"}, "ROOT out = tuple(next, b, a)") + kRunsLoop);
  EXPECT_EQ(Definitions(module, "loop"), "loop{0} loop{1} loop{2}");
}

TEST(DataflowTest, FindsASlotThatNestedLoopsPassThrough) {
  const Module module =
      Parse(Loop({"s32[4]"}, "deep = opt-barrier(a) ROOT out = tuple(next, deep)", 3, "_inner") +
            Loop({"s32[4]", "s32[4]"}, R"(
              inner = while(tuple(i, a)), condition=test_inner, body=body_inner
              kept = get-tuple-element(inner), index=1
              ROOT out = tuple(next, kept, negate(b)))") +
            kRunsLoop);
  EXPECT_EQ(Definitions(module, "loop"), "loop{0} x loop{2}");
  EXPECT_EQ(Definitions(module, "deep"), "x");
}

TEST(DataflowTest, JoinsBranchesOnlyWhereTheyDiffer) {
  const Module module = Parse(R"(
    same { p = s32[4] parameter(0) ROOT r = tuple(p, p, p) }
    other { q = s32[4] parameter(0) n = negate(q) ROOT r = tuple(q, n, n) }
    ENTRY main {
      x = s32[4] parameter(0)
      ROOT c = conditional(s32[] parameter(1), x, x), branch_computations={same, other}
    })");
  EXPECT_EQ(Definitions(module, "q"), "x");
  EXPECT_EQ(Definitions(module, "c"), "x c{1} c{1}");
}

TEST(DataflowTest, KnowsAConstantThatACallReturns) {
  const Module module = Parse(R"(
    callee { ROOT r = tuple(s32[] constant(1), negate(s32[] parameter(0))) }
    ENTRY main { ROOT c = call(s32[] parameter(0)), to_apply=callee })");
  const Dataflow dataflow(module);
  EXPECT_TRUE(dataflow.IsConstant(dataflow[{&Named(module, "c"), 0}]));
  EXPECT_FALSE(dataflow.IsConstant(dataflow[{&Named(module, "c"), 1}]));
}

std::vector<std::string> Overwritten(const Module& module) {
  const Dataflow dataflow(module);
  const std::vector<bool> overwritten = OverwrittenValues(module, dataflow);
  std::vector<std::string> names;
  for (ValueId value = 0; value < dataflow.value_count(); ++value) {
    if (overwritten[value]) names.push_back(dataflow.definition(value).ToString());
  }
  return names;
}

TEST(DataflowTest, TargetsDonationsAndChangingSlotsAreOverwritten) {
  EXPECT_THAT(Overwritten(Parse(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    main {
      x = s32[4] parameter(0)
      target = negate(x)
      ROOT r = dynamic-update-slice(target, s32[1] parameter(1), s32[] parameter(2))
    })")),
              testing::UnorderedElementsAre("x", "target"));
  EXPECT_THAT(Overwritten(Parse(Loop({"s32[4]", "s32[4]"}, "ROOT out = tuple(next, add(a, b), b)") +
                                kRunsLoop)),
              testing::UnorderedElementsAre("zero", "x", "state{0}", "state{1}"));
}

}  // namespace
}  // namespace hlov
