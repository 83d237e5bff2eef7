#include "my_pass.h"

#include <hlov/testing/pass_matchers.h>

TEST(MyPassTest, RewritesASubtraction) {
  EXPECT_THAT(
      MyPass(),
      hlov::IsProvedOn("main { ROOT r = subtract(s32[9] parameter(0), s32[9] parameter(1)) }"));
}

TEST(MyPassTest, KeepsTheMeaningOfRandomModules) {
  EXPECT_THAT(MyPass(), hlov::SurvivesRandomModules(100));
}
