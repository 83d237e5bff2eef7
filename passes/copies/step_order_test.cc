#include "hlov/passes/copies/step_order.h"

#include "hlov/core/base/random.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::copies {
namespace {

TEST(StepOrderTest, FollowsOperandsAndControlEdges) {
  const Module module = Parse(R"(main {
    x = s32[] parameter(0)
    a = negate(x)
    b = not(x)
    c = abs(x), control-predecessors={a}
    ROOT r = tuple(b, c)
  })");
  const StepOrder order(*module.entry());
  const auto precedes = [&](absl::string_view before, absl::string_view after) {
    return order.Precedes(Named(module, before).index, Named(module, after).index);
  };
  EXPECT_TRUE(precedes("a", "r"));
  EXPECT_FALSE(precedes("a", "b"));
  EXPECT_FALSE(precedes("c", "a"));
  EXPECT_FALSE(precedes("a", "a"));
}

TEST(StepOrderTest, AgreesWithTheTransitiveClosureAsStepsAndEdgesAreAdded) {
  constexpr int kSteps = 40;
  const Module module = Parse("main { ROOT x = s32[] parameter(0) }");
  StepOrder order(*module.entry());
  std::vector<std::vector<bool>> reaches(kSteps, std::vector<bool>(kSteps));
  const auto close_over = [&](StepId before, StepId after) {
    for (StepId from = 0; from < kSteps; ++from) {
      if (from != before && !reaches[from][before]) continue;
      for (StepId to = 0; to < kSteps; ++to) {
        if (to == after || reaches[after][to]) reaches[from][to] = true;
      }
    }
  };

  Random random(/*seed=*/1);
  std::vector<StepId> steps = {0};
  while (std::ssize(steps) < kSteps) {
    const StepId predecessor = random.Choose(steps);
    steps.push_back(order.AddStepAfter(predecessor));
    close_over(predecessor, steps.back());

    const StepId before = random.Choose(steps);
    const StepId after = random.Choose(steps);
    if (before != after && !reaches[after][before]) {
      order.AddEdge(before, after);
      close_over(before, after);
    }

    for (const StepId from : steps) {
      const absl::flat_hash_set<StepId> later = order.StepsAfter(from, steps);
      for (const StepId to : steps) {
        ASSERT_EQ(order.Precedes(from, to), reaches[from][to]) << from << " to " << to;
        ASSERT_EQ(later.contains(to), reaches[from][to]) << from << " to " << to;
      }
    }
  }
}

}  // namespace
}  // namespace hlov::copies
