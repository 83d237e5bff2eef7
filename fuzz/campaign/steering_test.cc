#include "hlov/fuzz/campaign/steering.h"

#include "hlov/testing/matchers.h"

namespace hlov {
namespace {

TEST(SteeringTest, PrefersTheExampleOfARareDecision) {
  DecisionExamples examples;
  for (int64_t trial = 0; trial < 1000; ++trial) AddExample(examples, "common", trial);
  AddExample(examples, "rare", 500);
  Random random(1);
  int rare = 0;
  for (int i = 0; i < 100; ++i)
    rare += ChooseExample(examples, /*trial=*/1000, random) == 500 ? 1 : 0;
  EXPECT_GT(rare, 90);
}

TEST(SteeringTest, SeesNoTrialThatMayStillBeRunning) {
  DecisionExamples examples;
  AddExample(examples, "rare", 500);
  Random random(1);
  EXPECT_EQ(ChooseExample(examples, 500 + kSteeringLag, random), std::nullopt);
  EXPECT_EQ(ChooseExample(examples, 501 + kSteeringLag, random), 500);
}

}  // namespace
}  // namespace hlov
