#include "hlov/passes/fusion/access_table.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

class AccessTableTest : public testing::Test {
 protected:
  // The access that is reached from the kernel's own index through the first operand of each op.
  AccessId Through(std::initializer_list<const char*> names) {
    AccessId access = AccessTable::kOwnIndex;
    for (const char* name : names) access = table_.OfOperand(access, Named(module_, name), 0);
    return access;
  }

 private:
  Module module_ = Parse(R"(main {
    x = f32[4,4] parameter(0)
    zero = f32[] constant(0)
    minus = negate(x)
    down = reverse(x), dimensions={0}
    down_again = reverse(minus), dimensions={0}
    across = reverse(x), dimensions={1}
    turned = transpose(x), dimensions={1,0}
    shifted = pad(x, zero), padding=1_-1x0_0
    shifted_again = pad(minus, zero), padding=1_-1x0_0
    ROOT splat = f32[4,4] broadcast(zero), dimensions={}
  })");
  AccessTable table_;
};

TEST_F(AccessTableTest, GivesEqualMapsOneNumber) {
  EXPECT_EQ(Through({"down"}), Through({"down_again", "minus"}));
  EXPECT_EQ(Through({"down", "turned"}), Through({"turned", "across"}));
  EXPECT_EQ(Through({"turned", "turned"}), AccessTable::kOwnIndex);
  EXPECT_EQ(Through({"turned", "splat"}), AccessTable::kScalar);
}

TEST_F(AccessTableTest, KeepsOtherReadsApart) {
  EXPECT_NE(Through({"down"}), AccessTable::kOwnIndex);
  EXPECT_NE(Through({"down"}), Through({"across"}));
  EXPECT_NE(Through({"down", "turned"}), Through({"turned", "down"}));
  EXPECT_NE(Through({"shifted"}), Through({"shifted_again"}));
}

}  // namespace
}  // namespace hlov
