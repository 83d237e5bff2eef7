#include "hlov/fuzz/trial/pass_orders.h"

#include <set>

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(PassOrdersTest, EveryDrawnOrderIsLegalAndEveryPassIsDrawn) {
  std::set<std::string> drawn;
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const std::vector<std::string> names = DrawPasses(random, {});
    const Pipeline pipeline = OrDie(PipelineOf(names));
    EXPECT_TRUE(OrDie(FollowContracts(pipeline.passes)).HasAll(kReadyForBuffers));
    drawn.insert(names.begin(), names.end());
  }
  for (const Pass& pass : AllPasses()) EXPECT_THAT(drawn, testing::Contains(pass.name));
}

}  // namespace
}  // namespace hlov
