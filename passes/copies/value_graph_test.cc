#include "hlov/passes/copies/value_graph.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::copies {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Graphed {
  explicit Graphed(absl::string_view text)
      : module(Parse(text)), dataflow(module), entry(ValueGraph::OfEntry(module, dataflow)) {}

  const Value& ValueOf(absl::string_view name) const {
    return *entry->At({&Named(module, name), 0});
  }

  Module module;
  Dataflow dataflow;
  std::unique_ptr<const ValueGraph> entry;
};

std::vector<std::string> UserNames(const Value& value) {
  std::vector<std::string> names;
  for (const Use& use : value.uses) names.push_back(use.user->name);
  return names;
}

TEST(ValueGraphTest, LooksThroughTuplesAndFollowsUpdatesToTheirResult) {
  const Graphed graphed(R"(main {
    x = s32[4] parameter(0)
    y = negate(x)
    same = get-tuple-element(tuple(x, y)), index=1
    seen = not(same)
    updated = dynamic-update-slice(same, s32[1] constant({9}), s32[] constant(0))
    ROOT r = tuple(seen, updated)
  })");
  const Value& y = graphed.ValueOf("y");
  EXPECT_EQ(&graphed.ValueOf("same"), &y);
  ASSERT_THAT(UserNames(y), ElementsAre("seen", "updated"));
  EXPECT_EQ(y.uses[0].update, nullptr);
  EXPECT_EQ(y.uses[1].update, &graphed.ValueOf("updated"));
  EXPECT_EQ(y.final_result, 1);
  EXPECT_FALSE(y.is_live_out);
  EXPECT_TRUE(graphed.ValueOf("x").is_live_in);
  EXPECT_EQ(graphed.ValueOf("x").final_result, std::nullopt);
}

TEST(ValueGraphTest, PinsTheSlotsThatALoopChangesAndIgnoresThoseThatItNeverReads) {
  const Graphed graphed(Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, negate(a), b)") + R"(
    ENTRY main {
      changed = s32[4] parameter(0)
      ignored = s32[4] parameter(1)
      ROOT loop = while(tuple(s32[] constant(0), changed, ignored)), condition=test, body=body
    })");
  EXPECT_THAT(UserNames(graphed.ValueOf("changed")), ElementsAre("loop"));
  EXPECT_THAT(UserNames(graphed.ValueOf("ignored")), IsEmpty());

  const ValueGraph& body = *graphed.entry->Callees(Named(graphed.module, "loop"))[1];
  ASSERT_EQ(body.results().size(), 2);
  EXPECT_EQ(body.results()[1].leaf, 1);
  EXPECT_EQ(body.results()[1].pinned_to, body.At({body.computation().parameter(0), 1}));
}

}  // namespace
}  // namespace hlov::copies
